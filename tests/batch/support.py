import csv


def written(folder):
    return sorted(
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.is_file() and "/." not in f"/{path.relative_to(folder)}"
    )


def table(folder, name="measurements.csv"):
    return list(csv.DictReader((folder / name).read_text("utf-8-sig").splitlines()))
