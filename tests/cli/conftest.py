"""The command, run in this process and in an empty folder."""

import csv
import io
import json
import shlex
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

from gpuap.cli import main


class Command:
    def __init__(self, capture):
        self.capture, self.out, self.err = capture, "", ""

    def run(self, line):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
        self.out, self.err = self.capture.readouterr()
        return status

    def __call__(self, line):
        assert self.run(line) == 0, self.err
        return self.out

    def json(self, line):
        return json.loads(self(f"{line} --json"))

    def exemplars(self, line):
        return [cluster["exemplar"] for cluster in self.json(line)["clusters"]]

    def rows(self, line):
        return list(csv.DictReader(io.StringIO(self(f"{line} -o -"), newline="")))

    def error(self, line):
        """The one line that a mistake gets."""
        assert self.run(line) == 2, self.out
        assert self.out == ""
        message = self.err.splitlines()[-1]
        assert message.startswith("gpuap: error: ")
        return message


@pytest.fixture
def gpuap(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in "FORCE_COLOR", "TTY_COMPATIBLE", "GPUAP_TRACEBACK":
        monkeypatch.delenv(name, raising=False)
    return Command(capsys)


@pytest.fixture
def write(gpuap):
    def write(name, content):
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())

    return write


@pytest.fixture
def iris(gpuap):
    """The flowers as a DataFrame, and saved as iris.csv."""
    data = load_iris(as_frame=True)
    frame = data.data.set_axis(
        ["sepal_length", "sepal_width", "petal_length", "petal_width"], axis=1
    )
    frame["species"] = data.target_names[data.target]
    frame.to_csv("iris.csv", index=False)
    return frame


@pytest.fixture
def line(write):
    """line.csv: two groups of three named points, whose middles are b and e."""
    write("line.csv", "name,x\na,0\nb,1.5\nc,2\nd,10\ne,11\nf,13\n")
