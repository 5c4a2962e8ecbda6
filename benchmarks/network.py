"""CPU time and memory of the `network` miner on synthetic forums, beside networkx.

Run it with one thread (OMP_NUM_THREADS=1).
"""

import resource
import time
from datetime import date

import networkx as nx
import numpy as np
import polars as pl

from lakb.mining import network
from lakb.mining.miner import Context
from lakb.records import Records, cut
from lakb.records.ties import Forum, contributions
from lakb.settings import Settings


def forum(people, largest=0):
    """Everyone posts, a few post a great deal, and most threads are short."""
    random = np.random.default_rng(0)
    keenness = random.pareto(1.5, people) + 0.2
    person = np.r_[np.arange(people), random.choice(people, 2 * people, p=keenness / keenness.sum())]
    appeal = random.lognormal(0, 0.8, people // 2)
    thread = random.choice(len(appeal), len(person), p=appeal / appeal.sum())
    everyone_meets = random.choice(people, largest, replace=False)
    return run_of(np.r_[thread, np.full(largest, -1)], np.r_[person, everyone_meets])


def chain(people):
    """The worst case for breadth-first search: each person talks only to the next."""
    links = np.arange(people - 1)
    return run_of(np.r_[links, links], np.r_[links, links + 1])


def run_of(thread, person):
    posts = pl.DataFrame({"run": "forum", "thread": thread, "person": person})
    return cut(Records.of(posts=posts), date(2026, 1, 1), Settings())


def ours(run, **options):
    started = time.process_time()
    findings = network.mine(run, Context(Settings(), network.Options(**options), {"activityWord": []}))
    seconds = time.process_time() - started
    whole = next(table.rows for table in findings.tables if table.of == "ForumNetwork").row(0, named=True)
    return findings.handover["people"], whole, seconds


def networkx_seconds(run):
    graph = nx.from_scipy_sparse_array(Forum.of(contributions(run.posts)).ties())
    started = time.process_time()
    nx.closeness_centrality(graph)
    nx.harmonic_centrality(graph)
    nx.betweenness_centrality(graph, normalized=False)
    nx.eigenvector_centrality(graph, max_iter=10_000)
    nx.pagerank(graph, weight=None)
    nx.average_clustering(graph)
    nx.community.louvain_communities(graph, weight=None, seed=0)
    for part in nx.connected_components(graph):
        nx.eccentricity(graph.subgraph(part).copy())
    return time.process_time() - started


def describe(whole):
    return f"{whole['nodeCount']:,} people, {whole['edgeCount']:,} ties"


if __name__ == "__main__":
    ours(forum(100))  # So that imports are not timed.
    for label, run in (("forum", forum(2_000)), ("chain", chain(1_000))):
        _, whole, seconds = ours(run)
        theirs = networkx_seconds(run)
        print(f"{label}, {describe(whole)}: {seconds:.2f} s, {seconds / theirs:.3f} of networkx's time")

    large = forum(20_000, largest=3_000)
    estimates, whole, seconds = ours(large)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"forum, {describe(whole)}: {seconds:.1f} s, {peak:.2f} GB, estimated: {whole['pathsEstimated']}")

    exact, truth, seconds = ours(large, exact_up_to=20_000)
    print(f"the same, exactly: {seconds:.1f} s; diameter {truth['diameter']}, estimated {whole['diameter']}")
    for name in ("closeness", "harmonicCloseness", "eccentricity", "betweenness"):
        print(
            f"  {name} correlates with its estimate at {np.corrcoef(exact[name], estimates[name])[0, 1]:.3f}"
        )
