"""Options that many commands share."""

from pathlib import Path

import click

output_option = click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="Write here; the extension picks the format."
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")
plot_option = click.option("--plot", is_flag=True, help="Also draw figures, beside the output.")
seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, help="Seed of the random draws.")
model_option = click.option("--model", default="default", help="default, fathivavsari2020 or a model file.")
relation_option = click.option(
    "--relation",
    default="default",
    help="default, runnholm2020-observable, runnholm2020-physical or a relation file.",
)
