"""The command line's options. The work is imported on demand, so that `--help` is instant."""

import functools
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import click

from polysym import __version__
from polysym.cli.streams import print_bytes, standard_input
from polysym.cli.wording import with_flags
from polysym.errors import OptionError, PolysymError
from polysym.output import identities, writable


def _missing(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str | None, list[str]] | None:
    codes: dict[str | None, list[str]] = {}
    for column, _, code in (text.rpartition("=") for text in given):
        codes.setdefault(column or None, []).append(code)
    return codes or None


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str] | None:
    return None if text is None else text.split(",")


_FILE_OPTIONS = {
    "decimal": click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    "dayfirst": click.option(
        "--dayfirst/--monthfirst", default=None, help="How to read a date such as 03/04/2020."
    ),
    "header_row": click.option(
        "--header-row", type=int, metavar="N", help="The line of the column names; 0 for none."
    ),
    "totals": click.option(
        "--totals", type=click.Choice(["drop", "keep"]), help="What to do with a row of totals."
    ),
    "sheet": click.option("--sheet", metavar="NAME", help="A workbook's sheet."),
    "delimiter": click.option("--delimiter", metavar="MARK", help="A mark, 'tab' or 'space'."),
    "encoding": click.option("--encoding", metavar="NAME", help="Such as cp1250."),
    "missing": click.option(
        "--missing",
        multiple=True,
        callback=_missing,
        metavar="[COLUMN=]CODE",
        help="A code for a missing value, such as -999; repeatable. '' for none.",
    ),
    "comment": click.option("--comment", metavar="MARK", help="What starts a comment, such as %."),
    "skip": click.option("--skip", type=int, metavar="N", help="Lines at the top to pass over."),
    "names": click.option(
        "--names", callback=_names, metavar="A,B,...", help="A name for each column."
    ),
}
_back_transform = click.option(
    "--back-transform",
    type=click.Choice(["median", "mean"]),
    help="Predict a response such as log(y) on its own scale.",
)
_alpha = click.option(
    "--alpha",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    metavar="A",
    help="Intervals cover 1 - A.  [default: 0.05]",
)

_sample = click.option(
    "--sample", metavar="COLUMN", help="The unknowns' names. Rows that share one are replicates."
)
_output = click.option("--output", "-o", metavar="OUT", help="Write here, not to standard output.")


class _BadOption(click.ClickException):
    exit_code = click.UsageError.exit_code


class _Command(click.Command):
    """Refuses a second value of an option, where click would drop the first in silence."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option in given:
            if given.count(option) > 1 and not (option.multiple or ctx.resilient_parsing):
                flags = "/".join(option.opts[:1] + option.secondary_opts)
                raise _BadOption(f"Give {flags} once. To compare values, run the command for each.")
        return super().parse_args(ctx, args)


@contextmanager
def _in_plain_lines() -> Iterator[None]:
    """Report errors and warnings without tracebacks."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default", UserWarning)
        warnings.simplefilter("ignore", DeprecationWarning)  # libraries' words to each other
        try:
            yield
        except PolysymError as error:
            failure = _BadOption if isinstance(error, OptionError) else click.ClickException
            raise failure(with_flags(error)) from None
    for message in dict.fromkeys(with_flags(warning.message) for warning in caught):
        click.echo(f"Warning: {message}", err=True)


def _reads_a_table(command: Callable[..., None]) -> Callable[..., None]:
    """Hand a command the opened FILE."""

    @functools.wraps(command)
    def run(file: str, **options: Any) -> None:
        from polysym.cli import other_files
        from polysym.io.files import open_table

        _check_order(file, options)
        reading = {name: options.pop(name) for name in _FILE_OPTIONS}
        with _in_plain_lines():
            table = open_table(standard_input() if file == "-" else file, **reading)
            _check_outputs(file, options)
            sheet = options.pop("unknowns_sheet", None)
            if sheet or options.get("unknowns"):
                options["unknowns"] = other_files.unknowns(
                    options["unknowns"] or file, sheet, reading
                )
            if options.get("sigma_matrix"):
                options["sigma_matrix"] = other_files.matrix(options["sigma_matrix"], reading)
            command(table, **options)

    for option in reversed(_FILE_OPTIONS.values()):
        run = option(run)
    return run


def _check_order(file: str, options: dict[str, Any]) -> None:
    if "~" in file[1:] and "~" not in options.get("formula", "~") and not os.path.exists(file):
        raise click.UsageError("FILE comes first, then FORMULA.")
    if file.endswith(".json") and not options.get("model", ".json").endswith(".json"):
        raise click.UsageError("MODEL comes first, then FILE.")


def _check_outputs(file: str, options: dict[str, Any]) -> None:
    """Refuse a bad path now, and not after a long run."""
    taken = identities(file)
    for other in filter(None, map(options.get, ("model", "unknowns", "sigma_matrix"))):
        taken |= identities(other)
    for output in filter(None, map(options.get, ("plot", "report", "save", "output"))):
        if identities(output) & taken:
            raise OptionError(f"{output!r} is an input or another output. Use another name.")
        if not os.access(writable(output).parent, os.W_OK):
            raise OptionError(f"Cannot write {output!r}: its folder is read-only. Choose another.")
        taken |= identities(output)


def _whole_or_auto(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> int | str | None:
    if text is None or text == "auto":
        return text
    if not text.isdecimal():
        raise click.BadParameter(f"{text!r} is neither a whole number nor 'auto'.")
    return int(text)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="polysym %(version)s")
def main() -> None:
    """Polynomial regression, from a formula to a publishable equation.

    \b
    Examples:
      polysym fit nile.csv "volume ~ year" --degree 3 --save nile.json
      polysym predict nile.json years.csv
    """


main.command_class = _Command


@main.command(short_help="Fit a formula to a table, and print the summary.")
@click.argument("file")
@click.argument("formula")
@click.option(
    "--by", multiple=True, metavar="COLUMN", help="Fit each group of rows by itself; repeatable."
)
@click.option(
    "--degree", callback=_whole_or_auto, metavar="N|auto", help="Expand the numeric variables."
)
@click.option(
    "--tolerance", type=float, metavar="E", help="With --degree auto: the largest error allowed."
)
@click.option(
    "--select",
    type=click.Choice(["bic", "aic", "aicc", "press", "p"], case_sensitive=False),
    help="Keep the terms that matter, of those up to --degree (by default 2). p drops at --alpha.",
)
@click.option("--keep", multiple=True, metavar="TERM", help="With --select: it stays; repeatable.")
@click.option(
    "--weights",
    metavar="EXPR",
    help="A column, or such as 1/x**2. Inverse variances, unless the errors are robust. "
    "auto compares none, 1/x and 1/x**2.",
)
@click.option(
    "--sigma",
    multiple=True,
    metavar="[NAME=]EXPR",
    help="The response's known standard uncertainty; again, with its NAME, for a predictor's.",
)
@click.option(
    "--sigma-matrix",
    type=click.Path(exists=True, dir_okay=False),
    help="The response's covariance matrix, with no header or row labels.",
)
@click.option(
    "--family",
    type=click.Choice(
        ["binomial", "poisson", "gamma", "quasibinomial", "quasipoisson"], case_sensitive=False
    ),
    metavar="NAME",
    help="binomial (a logit), poisson or gamma (a log link), quasibinomial or quasipoisson.",
)
@click.option(
    "--cov",
    type=click.Choice(["HC0", "HC1", "HC2", "HC3"], case_sensitive=False),
    metavar="HC0..HC3",
    help="Heteroskedasticity-robust errors.",
)
@click.option(
    "--cluster",
    metavar="COLUMN",
    multiple=True,
    help="Errors clustered by this; twice for two ways.",
)
@click.option("--hac", callback=_whole_or_auto, metavar="LAGS|auto", help="Newey-West errors.")
@click.option(
    "--method",
    type=click.Choice(["ridge", "lasso", "elastic-net", "mm", "huber", "minimax"]),
    help="A cross-validated penalty, a fit that resists outliers, or the least largest error.",
)
@click.option(
    "--quantile",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="Q",
    help="Fit this quantile of the response, such as 0.5 or 0.9.",
)
@click.option(
    "--through",
    type=(str, float),
    multiple=True,
    metavar="X Y",
    help="Pass through this point; repeatable. X may be such as x=1,group=a.",
)
@click.option(
    "--slope", type=(str, float), multiple=True, metavar="X SLOPE", help="Have this slope there."
)
@click.option(
    "--constraints", multiple=True, metavar="EQUATIONS", help="Of the coefficients, such as x=1."
)
@click.option(
    "--shape",
    type=click.Choice(["increasing", "decreasing", "convex", "concave", "positive"]),
    multiple=True,
    help="Have this shape over the whole range; repeatable.",
)
@click.option("--within", nargs=2, metavar="LOW HIGH", help="The range of --shape.")
@click.option("--along", metavar="COLUMN", help="The variable of --shape, --through and --slope.")
@click.option(
    "--estimate",
    multiple=True,
    metavar="[NAME=]EXPR",
    help="Estimate an expression of the coefficients, such as b[x]/b[z]; repeatable.",
)
@click.option("--calibrate", is_flag=True, help="Check the standards; give the limits and range.")
@click.option(
    "--accept",
    type=(float, float),
    metavar="P LOWEST",
    help="Calibrate, passing standards within these percentages.  [default: 15 20]",
)
@click.option("--unknowns", metavar="FILE", help="Calibrate, and read off this table's readings.")
@click.option(
    "--unknowns-sheet", metavar="NAME", help="The unknowns' sheet, in FILE unless --unknowns."
)
@_sample
@_alpha
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "markdown", "latex", "json"]),
    default="text",
    help="Of what is printed.  [default: text]",
)
@click.option("--plot", metavar="OUT", help="Draw the fit: .png, .pdf, .svg or .jpg.")
@click.option("--report", metavar="OUT", help="Write a report: .pdf, .html, .docx, .tex or .md.")
@click.option("--save", metavar="OUT", help="Save the model as JSON.")
@_reads_a_table
def fit(table: Any, **options: Any) -> None:
    """Fit FORMULA to FILE: a text table, a workbook, Parquet data, or - for standard input.

    \b
    Examples:
      polysym fit cars.csv "dist ~ speed + speed^2"
      polysym fit wages.csv "log(wage) ~ age + sector" --degree auto --cluster firm
      polysym fit assay.xlsx "signal ~ conc" --degree 2 --weights "1/conc^2" --report assay.html
      polysym fit wages.csv "wage ~ age + age^2" --estimate "peak = -b[age] / (2*b[age^2])"
      cat cars.csv | polysym fit - "dist ~ poly(speed, 3)" --format json
    """
    from polysym.cli.fitting import run

    run(table, **options)


@main.command(short_help="Predict the rows of a table from a saved model.")
@click.argument("model")
@click.argument("file")
@_alpha
@click.option("--weights", metavar="EXPR", help="The new rows' weights, for a weighted model.")
@click.option(
    "--sigma", multiple=True, metavar="[NAME=]EXPR", help="The new rows' standard uncertainty."
)
@_back_transform
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy this column too; repeatable.")
@_output
@_reads_a_table
def predict(table: Any, **options: Any) -> None:
    """Write CSV with a saved MODEL's prediction, intervals and extrapolation flag by row of FILE.

    \b
    Examples:
      polysym predict cars.json speeds.csv --keep id -o distances.csv
      printf 'speed\\n12\\n30\\n' | polysym predict cars.json -
    """
    from polysym.cli.predicting import run

    run(table, **options)


@main.command(short_help="Read unknowns off a saved calibration.")
@click.argument("model")
@click.argument("file")
@_sample
@_alpha
@_output
@_reads_a_table
def solve(table: Any, **options: Any) -> None:
    """Write CSV with the x, its limits and a remark for each of FILE's readings of the response.

    \b
    Example:
      polysym solve assay.json plate.csv --sample id -o results.csv
    """
    from polysym.cli.calibrating import run

    run(table, **options)


@main.command(short_help="Print a saved model as source code.")
@click.argument("model")
@click.argument("language", type=click.Choice(["python", "r", "c", "js", "sql", "excel"]))
@click.option("--name", default="predict", help="The function's name.  [default: predict]")
@click.option(
    "--dtype",
    type=click.Choice(["float64", "float32"]),
    default="float64",
    help="For C: float32 uses floats alone, and states its worst error.",
)
@click.option("--dialect", metavar="ENGINE", help="For SQL: sqlite, duckdb, postgresql or mysql.")
@_back_transform
def code(model: str, language: Any, **options: Any) -> None:
    """Print a saved MODEL as a function or formula that gives its predictions.

    \b
    Examples:
      polysym code sensor.json c --dtype float32 --name celsius > celsius.c
      polysym code cars.json sql --dialect postgresql
    """
    from polysym import Fit, load

    with _in_plain_lines():
        if not isinstance(found := load(model), Fit):
            raise OptionError(f"{model!r} holds several fits. Fit and save the one to export.")
        text = found.equation().code(language, **options)
        print_bytes(BytesIO(f"{text.rstrip()}\n".encode()))
