"""The commands and their flags. It imports no numeric library, so that --help is instant."""

import argparse
import codecs
import math
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from gpuap import __version__

MEASURES = ("euclidean", "cosine", "correlation", "manhattan", "haversine")
SEPARATORS = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
    "none": "\x1f",
}
MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}

EXAMPLES = {
    "": """
  gpuap demo
  gpuap cluster flowers.csv -o labels.csv --plot clusters.png
  gpuap cluster --help""",
    "cluster": """
  gpuap cluster flowers.xlsx -k 3 -o labels.xlsx --plot clusters.png
  gpuap cluster shops.csv --lat lat --lon lon --within 25
  gpuap cluster embeddings.npy --measure cosine --within 0.9 -o -
  gpuap cluster invoices.csv --text vendor -o cleaned.csv
  gpuap cluster links.tsv --precomputed --undirected""",
    "path": """
  gpuap path flowers.csv --plot path.png
  gpuap path flowers.csv --preferences -50 -20 -5""",
    "boxes": """
  gpuap boxes ratings.csv --plot boxes.png
  gpuap boxes genes.tsv --missing -1 -k 10 -o members.csv""",
    "demo": "\n  gpuap demo --plot iris.png",
}


class Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=28)


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=Formatter, allow_abbrev=False, **settings)
        # argparse would take -inf for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d|-inf$")

    def error(self, message: str) -> NoReturn:
        shown = message if message.isprintable() else ascii(message)[1:-1]
        self.exit(2, f"gpuap: error: {shown}. See `{self.prog} --help`.\n")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    arguments = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    return build(everything="--help-all" in arguments).parse_args(arguments)


def build(everything: bool = False) -> Parser:
    """The parser. Its help leaves out the rarer flags unless `everything` is set."""
    parser = Parser(
        prog="gpuap",
        description="Affinity propagation and box clustering, straight from your files.",
        epilog="examples:" + EXAMPLES[""],
    )
    parser.add_argument("--version", action="version", version=f"gpuap {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, about: str, *groups: Callable[[Flags], None]) -> None:
        reads = name in ("cluster", "path", "boxes")
        sub = commands.add_parser(
            name,
            help=about,
            description=f"{about[0].upper()}{about[1:]}.",
            usage=f"gpuap {name} FILE [options]" if reads else None,
            epilog=f"examples:{EXAMPLES[name]}" if name in EXAMPLES else None,
        )
        if reads:
            kinds = "CSV, TSV, xlsx, Parquet, .npy, .npz or .mtx; - for stdin"
            sub.add_argument("file", metavar="FILE", help=kinds)
            sub.add_argument("--help-all", action="help", help="show the rarer flags too")
        for add_group in groups:
            add_group(Flags(sub, everything))

    shared = _columns, _roles, _similarities
    command("cluster", "find clusters and their exemplars", _amount, *shared, _results, _run, _file)
    command(
        "path", "list the number of clusters against the preference", _path, *shared, _run, _file
    )
    command("boxes", "explain a table as a sum of overlapping boxes", _boxes, _columns, _file)
    command("demo", "cluster Fisher's iris flowers", _results)
    command("doctor", "check this machine's backends")
    return parser


class Flags:
    """Adds flags to a command, under the last heading."""

    def __init__(self, parser: argparse.ArgumentParser, everything: bool) -> None:
        self.parser, self.everything = parser, everything
        self.group: Any = parser

    def heading(self, title: str) -> None:
        known = {group.title: group for group in self.parser._action_groups}
        self.group = known.get(title) or self.parser.add_argument_group(title)

    def add(self, usage: str, about: str, rare: bool = False, **settings: Any) -> None:
        """Add a flag from its usage, such as "-o --output FILE". With no value it is a switch."""
        names = [word for word in usage.split() if word.startswith("-")]
        if (metavar := usage.split()[-1]) in names:
            settings.setdefault("action", "store_true")
        else:
            settings["metavar"] = metavar
        hidden = rare and not self.everything
        self.group.add_argument(*names, help=argparse.SUPPRESS if hidden else about, **settings)

    def rare(self, usage: str, about: str, **settings: Any) -> None:
        self.add(usage, about, rare=True, **settings)


def _amount(flags: Flags) -> None:
    flags.heading("how many clusters (default: as the median similarity gives)")
    flags.add("-k --clusters K", "exactly K", type=whole(1), dest="n_clusters")
    flags.add("-q --quantile Q", "0 for few, up to 1 for many", type=number(0, 1))
    flags.add("-p --preference P", "what an exemplar is worth: lower for fewer", type=number())
    flags.rare("--preference-column COL", "each point's own; inf forces, -inf forbids")
    flags.rare("--preference-file FILE", "a value a line, or an id and a value")


def _path(flags: Flags) -> None:
    flags.heading("preferences")
    flags.add("--steps N", "how many to try (default: 10)", type=whole(2))
    flags.add("--preferences P", "try these", type=number(), nargs="+")
    flags.parser.set_defaults(preference_file=None)
    _output(flags, "the table", "draw clusters against preference")


def _columns(flags: Flags) -> None:
    flags.heading("columns, by name or number (default: all numeric ones)")
    flags.add("--features A,B,C:F", "use only these", action="append", default=[])
    flags.add("--ignore A,B,C:F", "leave these out", action="append", default=[])
    flags.add("--id COL", "names the rows")
    flags.add("--standardize", "scale each feature to mean 0 and deviation 1")


def _roles(flags: Flags) -> None:
    flags.heading("columns, by name or number (default: all numeric ones)")
    flags.add("--classes COL", "known classes, to compare with the clusters")
    flags.rare("--weight COL", "a row of weight w counts as w copies")
    flags.rare("--seeds COL", "rows with one label share a cluster; empty is unknown")
    flags.add("--skip-incomplete", "leave rows that lack a number unlabelled")


def _similarities(flags: Flags) -> None:
    flags.heading("similarity (default: minus the squared distance)")
    flags.add("--measure NAME", ", ".join(MEASURES[1:]), type=str.lower, choices=MEASURES)
    flags.add("--lat COL", "latitude in degrees; distances are then in km")
    flags.add("--lon COL", "longitude in degrees")
    flags.add("--text COL", "group spellings of the same name")
    flags.add("--within R", "greatest distance, or least similarity, to an exemplar", type=number())
    flags.add("--precomputed", "FILE is a square matrix or an edge list")
    flags.add("--distances", "its values are distances")
    flags.add("--undirected", "each edge goes both ways", default=None)
    flags.rare("--directed", "each edge goes one way", action="store_false", dest="undirected")
    flags.rare("--edges FROM,TO,VALUE", "the columns of a wider edge list, as 1,2,12")
    flags.rare("--ids FILE", "the points of a matrix or edge list, one a line")


def _output(flags: Flags, table: str, plot: str) -> None:
    flags.heading("output")
    flags.add("-o --output FILE", f"{table}: .csv .tsv .xlsx .parquet, or -")
    flags.add("--plot FILE", f"{plot}: .png .svg .pdf")
    flags.add("--json", "print the summary as JSON")
    flags.rare("--verbatim", "in CSV, put no ' before text such as =1+1")
    flags.rare("--quiet", "show no progress")


def _results(flags: Flags) -> None:
    _output(flags, "the labelled rows", "draw the clusters")
    flags.add("--heatmap FILE", "draw the similarities")
    flags.add("--dendrogram FILE", "draw how the clusters would merge")
    flags.rare("--trace FILE", "draw the number of exemplars by iteration")
    flags.rare("--cluster-table FILE", "write a row for each cluster")
    flags.rare("--crosstab FILE", "write the clusters against the known classes")
    flags.rare("--labels-only", "write the ids without the input's other columns")
    flags.rare("--gap", "prove how far the result can be from the best")


def _run(flags: Flags) -> None:
    flags.heading("running")
    flags.add("--backend NAME", "auto, numpy, cpu, cuda or cuda:1", type=str.lower)
    flags.rare("--jobs N", "CPU threads (default: all)", type=whole(1), dest="n_jobs")
    flags.rare("--scheduler ADDRESS", "run on this Dask cluster")
    flags.rare(
        "--damping D", "from 0 to under 1 (default: auto)", type=word_or(number(0, 1), "auto")
    )
    flags.rare("--max-iter N", "the most iterations", type=whole(1))
    flags.rare("--convergence-iter N", "stop after N without change (default: 100)", type=whole(1))
    stop = word_or(number(0), "exemplars", "assignments")
    flags.rare("--stop RULE", "watch exemplars (default), assignments or a tolerance", type=stop)
    flags.rare("--no-polish", "keep message passing's own exemplars", **_off("polish"))
    flags.rare("--random-state N", "seeds the breaking of ties", type=whole(0))


def _boxes(flags: Flags) -> None:
    flags.heading("boxes")
    flags.add("-k --boxes K", "how many (default: all above noise)", type=whole(1), dest="n_boxes")
    flags.add("--sign SIGN", "both, positive or negative", choices=("both", "positive", "negative"))
    flags.add("--intensity KIND", "a box's mean (default) or its max", choices=("mean", "max"))
    flags.add("--missing VALUE", "a number that marks missing cells", type=number())
    flags.rare("--no-intercept", "measure boxes from zero", **_off("fit_intercept"))
    flags.rare("--no-refit", "take boxes one by one, as published", **_off("refit"))
    flags.rare("--max-boxes N", "the most to find unasked (default: 30)", type=whole(1))
    flags.rare("--starts N", "starts of the search for a box", type=whole(1), dest="n_starts")
    flags.rare("--random-state N", "seeds the starts", type=whole(0))
    _output(flags, "the boxes' members", "draw the table and its boxes")


def _file(flags: Flags) -> None:
    flags.heading("reading FILE")
    flags.add("--sheet NAME", "a workbook's sheet")
    flags.rare("--header", "the first row names the columns", default=None)
    flags.rare("--no-header", "the first row is data", **_off("header"))
    flags.rare("--skip-rows N", "lines above the table", type=whole(0))
    flags.rare("--separator CHAR", "a character, tab, space or none", type=_separator)
    flags.rare("--decimal MARK", "point or comma", type=_decimal)
    flags.rare("--encoding NAME", "if not UTF-8, UTF-16 or Windows-1252", type=_encoding)


def _off(dest: str) -> dict[str, Any]:
    return {"action": "store_false", "dest": dest, "default": None}


def number(low: float = -math.inf, high: float = math.inf) -> Callable[[str], float]:
    bounds = f" from {low:g}" * (low > -math.inf) + f" to {high:g}" * (high < math.inf)

    def convert(text: str) -> float:
        is_plain = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text)
        if not (is_plain and low <= float(text) <= high and math.isfinite(float(text))):
            raise argparse.ArgumentTypeError(f"'{text}' is not a plain number{bounds}, like 0.5")
        return float(text)

    return convert


def whole(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) < 2**31):
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from {least} up")
        return int(text)

    return convert


def word_or(convert: Callable[[str], float], *words: str) -> Callable[[str], float | str]:
    return lambda text: text.lower() if text.lower() in words else convert(text)


def _separator(text: str) -> str:
    separator = SEPARATORS.get(text.lower(), text)
    if (
        len(separator) != 1
        or not separator.isascii()
        or separator.isalnum()
        or separator in '"\r\n'
    ):
        raise argparse.ArgumentTypeError("give one character such as ';', or tab, space or none")
    return separator


def _decimal(text: str) -> str:
    if text.lower() not in MARKS:
        raise argparse.ArgumentTypeError("give point or comma")
    return MARKS[text.lower()]


def _encoding(text: str) -> str:
    try:
        return codecs.lookup(text).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"'{text}' is no encoding; try cp1251 or gbk") from None
