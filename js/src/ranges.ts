import type { Dim3, Group, Ranges, Span } from "./payload";

export const WARP = 32;
export const EVERY: Ranges = [[0, Number.POSITIVE_INFINITY]];

export const only = (value: number): Ranges => [[value, value]];
export const lanesOf = (warp: number): Ranges => [[warp * WARP, warp * WARP + WARP - 1]];
export const volume = ([x, y, z]: Dim3): number => x * y * z;
export const size = (ranges: Ranges): number => ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);
export const spansSize = (spans: Span[]): number =>
  spans.reduce((sum, [blocks, threads]) => sum + size(blocks) * size(threads), 0);
export const contains = (ranges: Ranges, value: number): boolean =>
  ranges.some(([first, last]) => first <= value && value <= last);

export function* members(ranges: Ranges): Generator<number> {
  for (const [first, last] of ranges) for (let value = first; value <= last; value++) yield value;
}

export function union(pairs: Ranges): Ranges {
  const merged: Ranges = [];
  for (const [first, last] of [...pairs].sort((a, b) => a[0] - b[0])) {
    const previous = merged.at(-1);
    if (previous && first <= previous[1] + 1) previous[1] = Math.max(previous[1], last);
    else merged.push([first, last]);
  }
  return merged;
}

export function intersection(left: Ranges, right: Ranges): Ranges {
  const common: Ranges = [];
  for (let i = 0, j = 0; ; ) {
    const [a, b] = [left[i], right[j]];
    if (!a || !b) return common;
    if (a[0] <= b[1] && b[0] <= a[1]) common.push([Math.max(a[0], b[0]), Math.min(a[1], b[1])]);
    if (a[1] < b[1]) i++;
    else j++;
  }
}

/** The threads that are in both. */
export function overlap(left: Span[], right: Span[]): Span[] {
  const common: Span[] = [];
  for (const a of left) {
    for (const b of right) {
      const blocks = intersection(a[0], b[0]);
      const threads = blocks.length ? intersection(a[1], b[1]) : [];
      if (threads.length) common.push([blocks, threads]);
    }
  }
  return common;
}

export const blocksOf = (spans: Span[]): Ranges => union(spans.flatMap(([blocks]) => blocks));
export const threadsInBlock = (spans: Span[], block: number): Ranges =>
  union(spans.flatMap(([blocks, threads]) => (contains(blocks, block) ? threads : [])));

/** The least and most loop passes of some threads of one block. Without counters, that is the whole group's. */
export function passesOf(group: Group, block: number, threads: Ranges): [number, number] | undefined {
  if (!group.counters) return group.passes;
  const before = block ? spansSize(overlap(group.spans, [[[[0, block - 1]], EVERY]])) : 0;
  const here = [...members(threadsInBlock(group.spans, block))];
  const counters = group.counters
    .slice(before, before + here.length)
    .filter((_, i) => contains(threads, here[i] ?? -1));
  return [Math.min(...counters), Math.max(...counters)];
}

export const coordinates = (value: number, [x, y]: Dim3): Dim3 => [
  value % x,
  Math.floor(value / x) % y,
  Math.floor(value / (x * y)),
];
