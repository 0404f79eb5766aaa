// Which lines of a source start folded away, so that all those with threads are in view together.

import type { Ranges } from "../payload";
import { intersection, size, union } from "../ranges";

const ROWS_IN_VIEW = 17;

/** `listed` are the lines there are, and `marked` those that must show. Each gets as much context as fits. */
export function folds(listed: Ranges, marked: number[]): Ranges {
  if (!marked.length) return [];
  const sorted = [...new Set(marked)].sort((a, b) => a - b);
  for (let context = ROWS_IN_VIEW; ; context--) {
    const after = Math.ceil(context / 2);
    const starts = [1, ...sorted.map((line) => line + after + 1)];
    const between: Ranges = starts.map((first, at) => [first, (sorted[at] ?? Number.MAX_SAFE_INTEGER) - context - 1]);
    const hidden = intersection(listed, union(between.filter(([first, last]) => first <= last)));
    const worthIt = hidden.filter(([first, last]) => first < last);
    if (context === 1 || size(listed) - size(worthIt) + worthIt.length <= ROWS_IN_VIEW) return worthIt;
  }
}
