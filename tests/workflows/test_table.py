import csv
import io
import json
import subprocess
import sys

import pytest

from rlbench.analysis.scoring import Scoring
from rlbench.errors import UserError
from rlbench.store.folder import Store
from rlbench.store.record import Status
from rlbench.store.selection import Selection
from rlbench.workflows.table import render_runs, table
from tests.runs import add_cell, add_run


def records(store, *keys, scoring=None, chosen=None, **views):
    text = table(store, chosen or Selection(), scoring or Scoring(), "json", **views)
    return [tuple(record[key] for key in keys) for record in json.loads(text)]


def shown(store, **views):
    return table(store, Selection(), Scoring(), **views)


def test_the_spread_is_the_sample_deviation_over_seeds(store):
    for seed, returns in enumerate([[0, 20], [10, 30], [20, 40]], 1):
        add_run(store, seed=seed, returns=returns)
    add_run(store, "solo", returns=[0, 10])
    assert records(store, "mean", "std", "n") == [(20, pytest.approx(10), 3), (5, None, 1)]
    assert "| **20.00 ± 10.00 (3 of 3)** | 5.00 (1 of 1) |" in shown(store)
    assert "sample standard deviation over seeds" in shown(store)


def test_a_missing_result_is_not_a_zero(store):
    add_cell(store, "sac", "Pendulum-v1", [-150])
    add_cell(store, "td3", "Ant-v5", [1])
    found = records(store, "label", "env_id", "mean", "n", "rank")
    assert ("td3", "Pendulum-v1", None, 0, None) in found
    assert shown(store).count("missing") == 2


def test_envs_match_exactly(store):
    scores = {"Humanoid-v4": 100, "Humanoid-v5": 200, "HumanoidStandup-v5": 9000}
    for env, score in scores.items():
        add_cell(store, env_id=env, scores=[score])
    assert dict(records(store, "env_id", "mean")) == scores
    assert records(store, "mean", chosen=Selection(envs=("Humanoid-v5",))) == [(200,)]
    with pytest.raises(UserError, match="Humanoid-v4, Humanoid-v5, HumanoidStandup-v5"):
        records(store, chosen=Selection(envs=("Humanoid",)))


def test_the_best_evaluation_appears_only_under_its_own_name(store):
    for seed, means in enumerate([[10, 90, 30], [70, 20, 50]], 1):
        add_run(store, seed=seed, evaluations=dict(zip((0, 500, 1000), means, strict=True)))
    assert records(store, "mean", "std", scoring=Scoring("final-eval")) == [
        (40, pytest.approx(200**0.5))
    ]
    assert records(store, "mean", "score_rule", scoring=Scoring("best-eval")) == [(80, "best-eval")]
    assert "optimistic" in table(store, Selection(), Scoring("best-eval"))


def test_each_rule_at_any_step(store):
    add_run(store, returns=range(200), evaluations={400: [1, 3], 1000: [5, 7]})
    expected = {
        Scoring(): 149.5,
        Scoring(at=1000): 149.5,
        Scoring(at=50): 4.5,
        Scoring("final-eval", at=999): 2,
        Scoring("final-eval", at=399): None,
        Scoring("auc", at=15): 10 / 15,  # Level at 0 until step 5, and then a rise to 2.
        Scoring(at=1001): None,
    }
    assert {s: records(store, "mean", scoring=s)[0][0] for s in expected} == expected


def test_at_sets_budgets_side_by_side_without_pooling_them(store):
    add_cell(store, scores=[1])
    add_cell(store, scores=[2], steps=2000)
    assert records(store, "label", "steps", "budget", "mean", scoring=Scoring(at=500)) == [
        ("ppo (of 1k)", 500, 1000, 1),
        ("ppo (of 2k)", 500, 2000, 2),
    ]


def test_only_finished_runs_count_and_divergence_costs_the_rank(store):
    add_cell(store, "a", scores=[1])
    add_cell(store, "b", scores=[2])
    add_cell(store, "c", scores=[99])
    add_run(store, "c", seed=2, status=Status.DIVERGED)
    add_run(store, "b", seed=2, returns=[50], status=Status.FAILED)
    assert records(store, "mean", "n", "planned", "rank") == [
        (1, 1, 1, 2),
        (2, 1, 2, 1),
        (99, 1, 2, None),
    ]
    assert "99.00 (1 of 2) †" in shown(store)
    assert "seed 2 (failed)" in shown(store)
    assert records(store, "status", "score", per_run=True)[-1] == ("diverged", None)


def test_a_short_run_counts_only_at_a_step_that_it_reached(store):
    add_cell(store, scores=[10])
    add_run(store, seed=2, returns=[30, 30], status=Status.SHORT, steps_taken=400)
    found = [records(store, "mean", "n", scoring=Scoring(at=at))[0] for at in (None, 400, 401)]
    assert found == [(10, 1), (20, 2), (10, 1)]
    assert "seed 2 (short)" in shown(store)


def test_versions_are_never_pooled(store):
    add_cell(store, scores=[1], fingerprint="old", requested="2020")
    add_cell(store, scores=[2], config={"gamma": 0.5}, requested="2021")
    add_cell(store, scores=[3])
    add_cell(store, env_id="Pendulum-v1", scores=[4], code="other")
    newest, other_config, old, _ = records(store, "label", "mean")
    assert (newest, old, other_config[1]) == (("ppo", 3), ("ppo@old", 1), 2)
    assert other_config[0].startswith("ppo@aaaaaaaaaaaa+")
    assert "ppo ‡" in shown(store)


def test_stopped_runs_show_steps_to_the_threshold_in_their_own_row(store):
    add_cell(store, scores=[500])
    for seed, taken in ((1, 200), (2, 400)):
        add_run(store, seed=seed, stop_at=475.0, status=Status.STOPPED, steps_taken=taken)
    add_run(store, seed=3, stop_at=475.0)
    assert records(store, "mean", "score_rule") == [(500, "last100"), (300, "steps-to-reach")]
    assert "300 ± 141 steps (2 of 3 reached)" in shown(store)


def test_a_log_is_scored_by_what_it_holds_and_ranked_among_its_like(store):
    add_run(store, "episodes")
    add_run(store, "means", returns=[], metrics={"step": [1, 2], "mean_return": [4, 8]})
    add_run(store, "tests", returns=[], evaluations={0: 0, 1000: [5, 7]})
    add_run(store, "episodes", step_unit="gradient steps", fingerprint="f")
    assert records(store, "mean", "score_rule", "rank") == [
        (2, "last100", None),
        (8, "last-mean", None),
        (6, "final-eval", None),
        (2, "last100", None),
    ]
    assert "(1 of 1, last-mean)" in shown(store)
    assert "1k gradient steps" in shown(store)
    assert records(store, "mean", "score_rule", scoring=Scoring("auc"))[2] == (3, "eval-auc")


def test_any_logged_metric(store):
    for label in "ab":
        add_run(
            store,
            label,
            info={"success": [0, 1, float("nan")]},
            metrics={"step": [1, 2], "loss": [9, 3]},
        )
    for metric, expected in {"success": (0.5, "last100"), "loss": (3, "last-value")}.items():
        found = records(store, "mean", "score_rule", "rank", scoring=Scoring(metric=metric))
        assert found == [(*expected, None)] * 2
    with pytest.raises(UserError, match="Did you mean 'success'"):
        records(store, scoring=Scoring(metric="sucess"))


def test_a_score_that_is_not_finite_is_marked_like_a_divergence(store):
    add_cell(store, scores=[1, float("inf")])
    add_cell(store, "other", scores=[0])
    assert records(store, "mean", "n", "diverged", "rank") == [(0, 1, 0, None), (1, 1, 1, None)]


def test_normalised_scores_and_aggregates(store, tmp_path):
    (own := tmp_path / "own.csv").write_text("env_id,low,high\nMaze-v0,0,10\n")
    add_cell(store, env_id="MountainCar-v0", scores=[-200, -110])
    add_cell(store, env_id="Maze-v0", scores=[20, 30])
    with pytest.raises(UserError, match=r"on MountainCar-v0.*own\.csv"):
        shown(store, references=own)
    own.write_text(own.read_text() + "MountainCar-v0,-200,-110\n")
    assert records(store, "mean", "metric", references=own) == [
        (2.5, "normalised return"),
        (0.5, "normalised return"),
    ]
    keys = ("iqm", "mean", "mean_low", "mean_high", "optimality_gap")
    assert records(store, *keys, aggregate=True, references=own) == [(1.5, 1.5, 1, 2, 0.25)]
    assert "-200 to -110 on MountainCar-v0: own.csv" in shown(store, aggregate=True, references=own)


def test_many_labels_go_down_the_page(store):
    runs = [add_run(store, f"ppo[n={n}]") for n in range(8)]
    lines = render_runs(store, runs[:7]).splitlines()
    assert [line.split()[1] for line in lines[2:9]] == [f"ppo[n={n}]" for n in range(7)]
    assert not lines[9]


def test_the_command(store, cli):
    assert "no runs" in cli("table", status=2).stderr
    add_cell(store, "=1+1")
    [row] = csv.DictReader(io.StringIO(cli("table", "--format", "csv").stdout))
    assert list(row.items())[:8] == [
        *{"label": "'=1+1", "env_id": "CartPole-v1", "steps": "1000", "n": "3"}.items(),
        *{"planned": "3", "mean": "20.0", "std": "10.0", "score_rule": "last100"}.items(),
    ]
    per_run = cli("table", "--per-run", "--format", "csv", "--seeds", "2-2", "--at", "500").stdout
    assert per_run.startswith("label,env_id,seed,status,steps,score,")
    assert ",2,finished,500,20.0," in per_run
    assert "Did you mean 'latex'" in cli("table", "--format", "tex", status=2).stderr


def test_the_plain_table_loads_no_heavy_library(store):
    add_cell(store)
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "rlbench",
        "table",
        "--results",
        store.root,
    ]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "typer" in imports
    assert not {"numpy", "pandas", "pyarrow", "scipy"} & {*imports}


def test_a_run_that_resumed_inexactly_is_noted(store):
    add_run(store)
    assert "inexact" not in shown(store)
    add_run(store, seed=2, provenance={"inexact": True})
    assert "inexact" in shown(store)


def test_a_best_evaluation_over_unequal_chances_is_noted(tmp_path):
    store = Store(tmp_path)
    add_run(store, evaluations={1000: 1})
    add_run(store, seed=2, evaluations={500: 9, 1000: 1}, eval_every=500)
    assert "different --eval-every" in table(store, Selection(), Scoring("best-eval"))
    assert "different --eval-every" not in table(store, Selection(), Scoring("final-eval"))


def test_scores_without_steps_have_no_area_under_a_curve(tmp_path):
    run = add_run(store := Store(tmp_path), returns=[], steps=0, evaluations={0: 20})
    assert run.summary == {"final-eval": 20, "best-eval": 20}
    assert "(0 of 1)" in table(store, Selection(), Scoring("auc"))
