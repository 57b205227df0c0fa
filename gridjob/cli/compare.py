"""`gridjob compare`."""

import logging
import shutil
import sys
import textwrap
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from gridjob.cli.context import Cluster, Config, Json, Workers, open_job, option
from gridjob.cli.file_options import DateOrder, Decimal, Encoding, Sheet, given
from gridjob.cli.output import print_table
from gridjob.cli.progress import progress_bar
from gridjob.comparison.sample import CAUTION
from gridjob.errors import InputError
from gridjob.importing.files import ImportOptions
from gridjob.importing.labelled import LabelledFile
from gridjob.importing.labelled_features import Declared
from gridjob.reports.files import replacing
from gridjob.runtime.workers import Pool
from gridjob.settings.files import FileFormat
from gridjob.wording import printable

if TYPE_CHECKING:
    from gridjob.comparison.results import Comparison
    from gridjob.comparison.tables import Table

log = logging.getLogger(__name__)
commands = typer.Typer()

_STATES_OF_A_GRID, _STATES_OF_A_FILE = 2650, 20_000


@commands.command()
def compare(
    file: Annotated[
        Path | None,
        typer.Argument(help="Labelled states: CSV, xlsx or Parquet. Default: the database."),
    ] = None,
    output: Annotated[
        list[Path] | None,
        option("FILE", "Also write .html, .csv, .xlsx, .parquet or .json.", "--output", "-o"),
    ] = None,
    as_json: Json = False,
    model: Annotated[
        list[str] | None, option("NAME", "Such as occ-30 or gmm-aic-shared. Default: Table 1's.")
    ] = None,
    runs: Annotated[int, option("N", "Splits to average over.", min=1, max=100)] = 5,
    seed: Annotated[int, option("N", "For the sample and the runs.", min=0, max=2**31)] = 0,
    paper: Annotated[
        bool, typer.Option("--paper", help="Use the paper's printed settings. Takes hours.")
    ] = False,
    max_dimensions: Annotated[int, option("N", "Of the GMM's embedding.", min=1, max=200)] = 50,
    max_components: Annotated[int, option("N", "Of the GMM's mixtures.", min=1, max=100)] = 20,
    embedding: Literal["pseudo_euclidean", "prototype"] = "pseudo_euclidean",
    max_states: Annotated[
        int | None,
        option("N", "Default: 2,650 from the database, 20,000 from a file.", min=40, max=200_000),
    ] = None,
    horizon: Annotated[
        int | None,
        option("DAYS", "How soon a fault must follow. Default: the shortest set.", min=1, max=3660),
    ] = None,
    label: Annotated[str | None, option("COLUMN", "The file's column that marks faults.")] = None,
    fault_value: Annotated[str | None, option("TEXT", "The label of a fault, if not 1.")] = None,
    numeric: Annotated[list[str] | None, option("COLUMN", "A column of numbers.")] = None,
    nominal: Annotated[list[str] | None, option("COLUMN", "A column of categories.")] = None,
    sequence: Annotated[list[str] | None, option("COLUMN", "Lists of event ages.")] = None,
    circular: Annotated[list[str] | None, option("COLUMN=PERIOD", "Numbers that wrap.")] = None,
    location: Annotated[tuple[str, str] | None, option("LAT LON", "Columns of degrees.")] = None,
    ignore: Annotated[
        list[str] | None, option("COLUMN", "A column to leave out.", "--ignore", "--skip")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    workers: Workers = 1,
    cluster: Cluster = None,
    config: Config = None,
) -> None:
    """Repeat the paper's experiment: OCC against GMM on shuffled states. It is not a forecast."""
    from gridjob.comparison.plan import TABLE_1, Plan
    from gridjob.reports import comparison as formats
    from gridjob.steps import compare as steps

    models = tuple(dict.fromkeys(model or TABLE_1))
    plan = Plan(models, runs, seed, paper, max_dimensions, max_components, embedding)
    pool = Pool(workers, cluster)
    labelled = _labelled_file(
        file,
        {"label": label, "fault_value": fault_value},
        {"sheet": sheet, "encoding": encoding, "decimal": decimal, "date_order": date_order},
        {
            **{"numeric": numeric, "nominal": nominal, "sequence": sequence, "ignore": ignore},
            **{"circular": _periods(circular or []), "location": location},
        },
    )
    if file and horizon:
        raise InputError("--horizon is for the database. A file's states are labelled already.")
    if file and file.resolve() in [path.resolve() for path in output or ()]:
        raise InputError(f"--output would overwrite {file}. Name another file.")

    with ExitStack() as stack:
        # Opened first, so that a wrong name is refused before the work and not after.
        drafts = [(formats.encoder(p), stack.enter_context(replacing(p))) for p in output or ()]
        if labelled:
            sample = labelled.sample(max_states or _STATES_OF_A_FILE, seed)
            for kind, names in sample.features.items():
                log.info("%s: %s.", kind.capitalize(), ", ".join(map(repr, names)))
            comparison = steps.compare(sample, plan, pool, progress_bar)
        else:
            job = open_job(config)
            days = horizon or min(job.settings.forecast.horizons_days)
            most = max_states or _STATES_OF_A_GRID
            sample = steps.sample_database(job, days, most, seed, datetime.now(UTC))
            comparison = steps.compare(sample, plan, pool, progress_bar)
            number = steps.store_comparison(job, comparison, days)
            log.info("Stored as comparison %s in the view gridjob.model_comparison.", number)
        for encode, draft in drafts:
            draft.write_bytes(encode(comparison))
    for path in output or ():
        log.info("Wrote %s", path)
    if as_json:
        print(formats.as_json(comparison))
    else:
        _print(comparison)


def _labelled_file(file: Path | None, *options: dict[str, Any]) -> LabelledFile | None:
    labels, format, kinds = (given(**group) for group in options)
    if file:
        return LabelledFile(
            file, ImportOptions(format=format).over(FileFormat()), Declared(**kinds), **labels
        )
    if named := [*labels, *format, *kinds]:
        raise InputError(f"--{named[0].replace('_', '-')} describes a file. Name the file too.")
    return None


def _periods(pairs: list[str]) -> dict[str, float]:
    try:
        return {name: float(period) for name, period in (pair.rsplit("=", 1) for pair in pairs)}
    except ValueError:
        raise InputError("Write --circular as COLUMN=PERIOD, such as hour=24.") from None


def _print(comparison: "Comparison") -> None:
    from gridjob.comparison import tables
    from gridjob.comparison.verdict import verdict

    for paragraph in (
        CAUTION,
        *map(" ".join, (verdict(comparison), tables.description(comparison))),
    ):
        print(textwrap.fill(printable(paragraph), 80), end="\n\n")
    for make in (tables.table_1, tables.by_dimension, tables.by_calibration, tables.reliability):
        table = make(comparison)
        for part in _fitted(table) if table.rows else ():
            print_table(part.title, part.header, part.rows)
            print()
    print(textwrap.fill(CAUTION, 80))  # again, as the first has scrolled away


def _fitted(table: "Table") -> list["Table"]:
    """The table in parts that a terminal has room for, each with the labels."""
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    lines = [table.header, *table.rows]
    widths = [3 + max(map(len, column)) for column in zip(*lines, strict=True)]
    labels = list(range(table.n_labels))
    parts = [[*labels, table.n_labels]]
    for place in range(table.n_labels + 1, len(widths)):
        if sum(widths[at] for at in [*parts[-1], place]) > room + 3:
            parts.append([*labels])
        parts[-1].append(place)
    cut = [[[line[at] for at in part] for line in lines] for part in parts]
    return [table._replace(header=header, rows=rows) for header, *rows in cut]
