"""Real absorbers beside their published values: `python -m validation.real_absorbers`."""

from lyacast.inference.absorbers.dla.fit import fit_dla
from lyacast.inference.absorbers.wing.fit import fit_damping_wing
from validation.reference import catalog, fold_model, load

PUBLISHED_X_HI = "0.58 ± 0.23, 0.60 and 0.21"


def main() -> None:
    rows = catalog()
    for row in rows[~rows["log_nhi"].mask]:
        spectrum, model = load(row), fold_model(int(row["fold"]))
        print(f"\nPublished: log N(H I) = {row['log_nhi']} at z = {row['z_abs']}")
        print(fit_dla(spectrum, [float(z) for z in row["z_abs"].split(";")], model=model))
        print(fit_dla(spectrum, model=model))
    (row,) = rows[rows["id"] == "J1342+0928"]
    print(f"\nPublished: x_HI = {PUBLISHED_X_HI}")
    for igm in ("uniform", "patchy"):
        print(fit_damping_wing(load(row), igm=igm, model=fold_model(int(row["fold"]))))


if __name__ == "__main__":
    main()
