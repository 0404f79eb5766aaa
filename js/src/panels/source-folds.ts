// Which lines of a source start folded away, so that all those with threads are in view together.

import type { Listing, Ranges } from "../payload";
import { contains, intersection, union } from "../ranges";

const ROWS_IN_VIEW = 17;
const COLUMNS_IN_VIEW = 72; // about where a line wraps

const height = (tokens: [kind: string, text: string][]): number =>
  Math.ceil(tokens.reduce((sum, [, text]) => sum + text.length, 1) / COLUMNS_IN_VIEW);

/** `marked` are the lines that must show. Each gets as much context as fits. */
export function folds(lines: Listing["lines"], marked: number[]): Ranges {
  if (!marked.length) return [];
  const listed = union(lines.map(([number]) => [number, number]));
  const sorted = [...new Set(marked)].sort((a, b) => a - b);
  for (let context = ROWS_IN_VIEW; ; context--) {
    const after = Math.ceil(context / 2);
    const starts = [1, ...sorted.map((line) => line + after + 1)];
    const between: Ranges = starts.map((first, at) => [first, (sorted[at] ?? Number.MAX_SAFE_INTEGER) - context - 1]);
    const hidden = intersection(listed, union(between.filter(([first, last]) => first <= last)));
    const worthIt = hidden.filter(([first, last]) => first < last);
    const shown = lines.filter(([number]) => !contains(worthIt, number));
    const rows = shown.reduce((sum, [, tokens]) => sum + height(tokens), worthIt.length);
    if (context === 1 || rows <= ROWS_IN_VIEW) return worthIt;
  }
}
