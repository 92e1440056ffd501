"""Write a catalogue of invented galaxies, to try `lyacast galaxy lf` and `lyacast galaxy map` on."""

import lyacast

catalog = lyacast.mock_catalog(box_size=100, z=5.9, seed=0)
lyacast.write_table(catalog, "mock_galaxies.parquet")
print(f"Wrote {len(catalog):,} invented galaxies to mock_galaxies.parquet. Try:")
print("  lyacast galaxy lf mock_galaxies.parquet --volume 1e6 -o lf.ecsv --plot")
print("  lyacast galaxy map mock_galaxies.parquet --box-size 100 --z 5.9 --velocity vz -o cube.fits --plot")
