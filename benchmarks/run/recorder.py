"""Recording each ended episode in the run folder and in the results."""

from contextlib import suppress

from reflexgrad_benchmarks.blame import is_error
from reflexgrad_benchmarks.experiment.conditions import Key, planned_keys
from reflexgrad_benchmarks.experiment.prices import Prices
from reflexgrad_benchmarks.records import Episode
from reflexgrad_benchmarks.run.order import InOrder, Pairing
from reflexgrad_benchmarks.run.results import Results
from reflexgrad_benchmarks.run.store import Breakage
from reflexgrad_benchmarks.run.worker import Broken, Finished, Stop
from reflexgrad_benchmarks.run.writer import Writer


class Recorder:
    """Counts what the folder holds already. `to_play` lists the planned episodes that it lacks."""

    def __init__(self, writer: Writer, results: Results) -> None:
        self._writer, self.results = writer, results
        left = dict.fromkeys(planned_keys(results.asked))
        proven: set[Pairing] = set()
        for episode in results.episodes():
            writer.held.pop(key := Key.of(episode), None)
            if not is_error(episode.cause):
                proven.add((key.agent, key.model))
            if key in left:
                del left[key]
                results.add(episode)
        self._keys = list(left)
        results.kept = results.overall.episodes + len(writer.held.keys() & left.keys())
        self.to_play = [key for key in left if key not in writer.held]
        self._prices = Prices(writer.manifest)
        self._order = InOrder(self._keys, writer, proven, self._commit)

    def add(self, key: Key, outcome: Finished | Broken) -> Stop | None:
        results = self.results
        if isinstance(outcome, Broken):
            results.broken += 1
            results.last_error = f"{outcome.error} ({key})"
            results.traceback = outcome.traceback or results.traceback
            self._writer.add_breakage(
                Breakage(episode=key, error=outcome.error, traceback=outcome.traceback)
            )
            return self._order.skip(key) if outcome.before_play else None
        manifest = self._writer.manifest
        known = {"agent": manifest.agents[key.agent].files, "env": manifest.env_files}
        for party, files in outcome.files.items():
            if fresh := files.keys() - known[party].keys():
                known[party].update({path: files[path] for path in sorted(fresh)})
                self._writer.save_manifest()
        results.played += 1
        results.traceback = outcome.episode.trials[0].traceback or results.traceback
        return self._order.add(outcome.episode, outcome.packed_trace)

    def finish(self) -> Results:
        """The servers' names go in the manifest: a folder may be passed on without its totals."""
        results, writer = self.results, self._writer
        for entry in writer.manifest.all_models:
            entry.served_by = results.spent.served_by.get(entry.cache_key)
        with suppress(OSError):  # The disk may be what has failed.
            writer.save_manifest()
        results.manifest, results.held = writer.manifest, len(writer.held.keys() & self._keys)
        return results

    def _commit(self, episode: Episode) -> None:
        self._prices.apply_given(episode)  # Here, since a price may be newer than a held episode.
        self._writer.add(episode)
        self.results.add(episode)
