"""Each recipe of docs/recipes.md gives the command line's answers: `make test-recipes`."""

import base64
import http.client
import io
import json
import os
import re
import runpy
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fatmodel
import numpy as np
import polars as pl
import pytest

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
PARCEL = 1  # the row of rows.csv that the Go and Java programs score


@pytest.fixture(autouse=True)
def environment(build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(
        "JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    )  # starts sooner
    monkeypatch.setenv("PYTHONPATH", f"{build}/python:{EXAMPLES}/service")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


def scores_of(cli, archive, rows, *flags):
    return pl.read_csv(io.StringIO(cli("predict", archive, rows, *flags).stdout))


@pytest.fixture
def want(cli, archive, example):
    """Writes rows.parquet, with ids, nulls and text labels, and returns the command's scores."""
    model = fatmodel.load(archive)
    rows = pl.DataFrame(np.load(example / "rows.npy"), model.feature_names).fill_nan(None)
    rows = (
        rows.with_columns(
            pl.col("carrier").cast(int).replace_strict(dict(enumerate(model.labels["carrier"]))),
            pl.col("hour", "stops").cast(int),
        )
        .with_row_index("id")
        .cast({"id": int})
    )
    rows.write_parquet("rows.parquet")
    rows.write_csv("rows.csv")
    return scores_of(cli, archive, "rows.csv", "--keep", "id")


def same_scores(path, want):
    return pl.read_parquet(path).sort("id").select(want.columns).equals(want)


def test_polars(run, archive, want):
    run("python", EXAMPLES / "polars_scoring.py", archive, "rows.parquet", "scores.parquet")
    assert same_scores("scores.parquet", want)


def listening_addresses(pid):
    """In the kernel's notation, where 127.0.0.1 is 0100007F."""
    sockets = {os.path.realpath(link).split("/")[-1] for link in Path(f"/proc/{pid}/fd").iterdir()}
    tables = [table.read_text() for table in Path(f"/proc/{pid}/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()]
    return {row[1][-13:-5] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}


def test_spark(archive, want, monkeypatch):
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    monkeypatch.setattr(sys, "argv", ["", str(archive), "rows.parquet", "scores"])
    recipe = runpy.run_path(str(EXAMPLES / "spark_scoring.py"), run_name="__main__")
    assert same_scores("scores/*.parquet", want)

    with recipe["local_session"]() as spark:
        assert listening_addresses(spark.sparkContext._gateway.proc.pid) == {"0100007F"}
        # Spark starts Python workers of their own for each environment, as two executors would.
        model, halves = fatmodel.load(archive), []
        variants = ["x86-64", model.variant]
        assert variants[0] != variants[1]
        for half, variant in enumerate(variants):
            spark.sparkContext.environment["FATMODEL_VARIANT"] = variant
            rows = spark.read.parquet("rows.parquet").where(f"id % 2 = {half}")
            halves.append(recipe["with_scores"](rows, model))
        halves[0].union(halves[1]).write.parquet("mixed", compression="zstd")
    assert same_scores("mixed/*.parquet", want)
    ran = pl.read_parquet("mixed/*.parquet").sort("id")["variant"].to_list()
    assert ran == variants * (len(want) // 2)


@pytest.fixture(scope="module")
def installed(run, root, build, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    run(
        "make",
        "-C",
        root,
        f"BUILD={os.path.relpath(build, root)}",
        "install-runtime",
        f"PREFIX={prefix}",
    )
    return {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{prefix}/lib"}


@pytest.mark.parametrize("language", ["Go", "Java"])
def test_through_the_c_api(run, cli, root, archive, example, installed, tmp_path, language):
    page = (root / "docs/recipes.md").read_text()
    command = re.search(rf"^(\w+ .*examples/{language.lower()}/.*)", page, re.M)[1]
    env = installed | {"GOCACHE": str(tmp_path / "cache"), "GOPROXY": "off"}
    Path("docs").symlink_to(root / "docs")
    assert "No such file" in run("sh", "-c", command, env=env, status=1).stderr
    shutil.copy(archive, "model.fatm")
    got = float(run("sh", "-c", command, env=env).stdout)
    assert got == scores_of(cli, archive, example / "rows.csv")["prediction"][PARCEL]


@pytest.fixture
def editions(run, cli, pack, example):
    """Signs NAME.fatm for two models, and returns each one's answers to rows.csv by its name."""
    run("minisign", "-G", "-W", "-p", "key.pub", "-s", "key.sec")
    answers = {}
    for name, rounds in ("old", 5), ("new", 50):
        flags = "--variants", "x86-64", "--iterations", rounds, "--stamp", name
        path = shutil.copy(pack(example / "model.txt", *flags), f"{name}.fatm")
        run("minisign", "-S", "-s", "key.sec", "-m", path)
        answers[name] = scores_of(cli, path, example / "rows.csv")["prediction"].to_list()
    return answers


@pytest.fixture
def records(example):
    return json.dumps(pl.read_csv(example / "rows.csv").to_dicts())


def publish(name, *suffixes):
    for suffix in suffixes:
        os.replace(shutil.copy(f"{name}{suffix}", "partial"), f"model{suffix}")


@pytest.fixture
def ask(editions):
    """Starts the image's own command on loopback. ask(body) returns the status and the JSON."""
    publish("old", ".fatm", ".fatm.minisig")
    command = json.loads((EXAMPLES / "service/Dockerfile").read_text().split("\nCMD ")[1])
    env = os.environ | {"PUBLIC_KEY": "key.pub", "POLL_SECONDS": "0.01"}

    def request(body, method="POST", path="/predict"):
        connection = http.client.HTTPConnection(*listener.getsockname(), timeout=60)
        connection.request(method, path, body)
        with connection.getresponse() as response:
            return response.status, json.load(response)

    with socket.create_server(("127.0.0.1", 0)) as listener, open("log", "w") as log:
        command.append(f"--bind=fd://{listener.fileno()}")
        with subprocess.Popen(command, env=env, stderr=log, pass_fds=[listener.fileno()]) as server:
            yield request
            server.terminate()
    assert server.returncode == 0


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, Path("log").read_text()
        time.sleep(0.01)


def test_the_service_swaps_without_dropping_a_request(ask, editions, records):
    stop = threading.Event()

    def keep_asking():
        while not stop.is_set():
            status, reply = ask(records)
            assert (status, reply["predictions"]) == (200, editions[reply["stamp"]])

    def running():
        return ask(records)[1]["stamp"]

    assert running() == "old"
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_asking) for _ in range(3)]
        try:
            publish("new", ".fatm")
            wait_until(lambda: "does not match its signature" in Path("log").read_text())
            assert running() == "old"
            for name in ["new", "old"] * 10:
                publish(name, ".fatm.minisig", ".fatm")
                wait_until(lambda name=name: running() == name)
        finally:
            stop.set()
    for client in clients:
        client.result()


def test_the_service_names_what_is_wrong(ask):
    assert ask(None, "GET", "/health") == (200, {})
    assert ask("{}", path="/")[0] == 404
    assert ask(" " * ((16 << 20) + 1))[0] == 413
    for body in "", "{", "7", '"text"', "[[1]]", "[" * 100_000, b"\xff":
        assert ask(body)[0] == 400
    status, reply = ask('{"hour": 3}')
    assert status == 400 and "distance_km" in reply["error"]


def test_the_lambda_handler(run, root, editions, records, monkeypatch):
    publish("new", ".fatm")
    Path("docs").symlink_to(root / "docs")
    Path("package").mkdir()
    page = (root / "docs/recipes.md").read_text()
    run("sh", "-ec", re.search(r"^    (cp .*\n.*zipfile.*)", page, re.M)[1])
    shutil.unpack_archive("scorer.zip", "task")
    monkeypatch.syspath_prepend(Path("task").resolve())
    monkeypatch.chdir("task")
    handler = runpy.run_module("lambda_function")["lambda_handler"]
    encoded = {"body": base64.b64encode(records.encode()).decode(), "isBase64Encoded": True}
    for event in {"body": records}, encoded:
        reply = handler(event, None)
        assert json.loads(reply["body"]) == {"predictions": editions["new"], "stamp": "new"}
    assert handler({}, None)["statusCode"] == 400
