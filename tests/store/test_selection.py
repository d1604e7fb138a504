import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlbench.errors import UserError
from rlbench.store.record import Status
from rlbench.store.selection import Selection
from rlbench.store.versions import PROGRAM_ORIGIN, versions
from rlbench.workflows.select import selection
from tests.runs import make_run

OLD = make_run(fingerprint="abc111", requested="2020")
NEW = make_run(fingerprint="abd222", requested="2021", seed=2)
OTHER_ENV = make_run(env_id="Acrobot-v1", fingerprint="abc111", requested="2019")
RUNS = [OLD, NEW, OTHER_ENV]


def names(runs, **parts):
    return [(v.name, v.row.env) for v in Selection(**parts).versions(runs)]


def test_every_version_is_visible_and_a_bare_label_is_the_newest_on_each_env():
    assert names(RUNS) == [
        ("ppo", "Acrobot-v1"),
        ("ppo", "CartPole-v1"),
        ("ppo@abc111", "CartPole-v1"),
    ]
    assert Selection(labels=("ppo",)).apply(RUNS) == [OTHER_ENV, NEW]


def test_an_old_version_keeps_its_name_when_it_is_all_that_is_chosen():
    assert names(RUNS, seeds=(1,), envs=("CartPole-v1",)) == [("ppo@abc111", "CartPole-v1")]


def test_a_unique_start_of_a_fingerprint_names_a_version():
    assert Selection(labels=("ppo@abc",)).apply(RUNS) == [OTHER_ENV, OLD]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"labels": ("pp",)}, "Unknown label 'pp'.*ppo, ppo@abc111"),
        ({"labels": ("ppo@ab",)}, "several versions.*ppo@abc111, ppo@abd222"),
        ({"labels": ("ppo@f",)}, "Unknown version"),
        ({"envs": ("CartPole",)}, "Known: Acrobot-v1, CartPole-v1"),
        ({"steps": (5000,)}, "Unknown budget '5k'.*Known: 1k"),
        ({"seeds": (9,)}, "Known: 1-2"),
    ],
)
def test_a_miss_lists_what_there_is(parts, message):
    with pytest.raises(UserError, match=message):
        Selection(**parts).apply(RUNS)


def test_a_suite_may_have_envs_without_runs():
    assert Selection(suites=(("Acrobot-v1", "Ant-v5"),)).apply(RUNS) == [OTHER_ENV]


def test_a_benchmark_plans_its_own_seeds_whether_run_or_not():
    cells = (("ppo", "CartPole-v1", 1000, (1, 2, 3)), ("sac", "Ant-v5", 50, (1,)))
    chosen = Selection(cells=cells).versions(RUNS)
    assert [(v.name, v.runs, v.planned) for v in chosen] == [
        ("ppo", (NEW,), {1, 2, 3}),
        ("sac", (), {1}),
    ]


def test_two_copies_of_a_seed_count_once():
    [version] = versions([NEW, make_run(fingerprint="abd222", seed=2, status=Status.QUEUED)])
    assert version.runs == (NEW,)


@given(
    st.lists(
        st.builds(
            make_run,
            label=st.sampled_from(["a", "a@f1"]),
            fingerprint=st.sampled_from(["f1", "f12", ""]),
            config=st.sampled_from([{}, {"x": 1}]),
            seed=st.integers(1, 2),
            stop_at=st.sampled_from([None, 5.0]),
            requested=st.sampled_from(["1", "2"]),
        ),
        max_size=12,
    )
)
def test_versions_never_pool_setups_and_each_can_be_named(runs):
    found = versions(runs)
    assert len({(v.name, v.row) for v in found}) == len(found)
    assert {r.id for v in found for r in v.runs} == {r.id for r in runs}
    assert found == versions(reversed(runs)) or len({r.id for r in runs}) < len(runs)
    for version in found:
        assert len({run.setup for run in version.runs}) == 1
        on_row = [
            v for v in Selection(labels=(version.name,)).versions(runs) if v.row == version.row
        ]
        assert on_row == [version]


def test_an_imported_log_never_shares_a_column_with_runs_trained_later():
    logs = [make_run(env_id=env, origin="tensorboard") for env in ("Ant-v5", "CartPole-v1")]
    assert {name for name, _ in names(logs)} == {"ppo"}
    for trained in (NEW, make_run(fingerprint="abd222", origin=PROGRAM_ORIGIN)):
        assert Selection(labels=("ppo",)).apply([*logs, trained]) == [trained]
        assert Selection(labels=("ppo[log=tensorboard]",)).apply([*logs, trained]) == logs


def test_a_label_may_hold_a_comma():
    runs = [make_run(label) for label in ("PPO", "PPO, no clipping", "dqn", "a[x=1,y=2]")]
    assert selection(labels="dqn,PPO, no clipping,PPO").apply(runs) == runs[2::-1]
    assert selection(labels=["a[x=1,y=2]", "PPO, no clipping"]).apply(runs) == runs[::-2]


def test_a_label_in_place_of_a_benchmark_is_sent_to_its_option():
    with pytest.raises(UserError, match="give it to --labels"):
        selection("ppo")
