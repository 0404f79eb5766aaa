"""How often a hang's cause cites the line that was edited to make it hang.

usage: python benchmarks/mutation --half study|score [--jobs N] [--verbose] [NAME...]
       python benchmarks/mutation --show ID

The study half is for improving the diagnosis. The score half stays unseen, so it gives only its totals.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor

import manifest
from originals import HALVES
from running import run
from scoring import Result, describe, totals

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("names", nargs="*", metavar="NAME", help="only the mutants whose ids contain one of these")
parser.add_argument("--half", choices=HALVES, default="study")
parser.add_argument("--jobs", type=int, default=1, help="mutants to run at once")
parser.add_argument("--verbose", action="store_true", help="print each miss and contradiction")
parser.add_argument("--show", metavar="ID", help="print a mutant's source")
options = parser.parse_args()
if options.half == "score" and (options.verbose or options.show):
    parser.error("the score half gives totals only")
if options.jobs < 1:
    parser.error("--jobs must be 1 or more")
mutants = manifest.read(options.half)

if options.show:
    sources = {mutant.id: mutant.source for mutant in mutants}
    print(sources.get(options.show) or parser.error(f"the study half has no mutant {options.show}"), end="")
    parser.exit()

mutants = [mutant for mutant in mutants if any(name in mutant.id for name in options.names or [""])]
if not mutants:
    parser.error(f"no mutant of the {options.half} half has such a name")
results = []
with ProcessPoolExecutor(options.jobs) as pool:
    for mutant, outcome in zip(mutants, pool.map(run, [mutant.source for mutant in mutants]), strict=True):
        results.append(result := Result(mutant, outcome))
        if options.verbose and (not result.right or result.contradiction):
            print(*describe(result), sep="\n", end="\n\n", flush=True)
print(*totals(results), sep="\n")
