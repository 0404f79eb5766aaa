// The rows of the thread table: groups, which open into blocks, warps and lanes.

import { index, listed, plural } from "../format";
import type { Group, Ranges, Span } from "../payload";
import {
  blocksOf,
  contains,
  intersection,
  lanesOf,
  members,
  only,
  overlap,
  passesOf,
  size,
  spansSize,
  threadsInBlock,
  union,
  WARP,
} from "../ranges";
import type { Selection, Store } from "../store";

const BLOCKS_A_PAGE = 32;

export interface Row {
  key: string;
  level: number;
  label: string;
  count: number;
  group: Group;
  passes: [number, number] | undefined;
  selected: boolean;
  /** Absent on the row that stands for the blocks not listed yet. */
  selection?: Selection;
  children?: () => Row[];
}

/** Names a group in a way that holds from one moment to the next. */
export const groupKey = ({ state, file, line, chain, role }: Group): string => [state, file, line, chain, role].join();

export class RowTree {
  readonly open = new Set<string>();
  private readonly pages = new Map<string, number>();

  constructor(private readonly store: Store) {}

  /** The row and all that is open below it. */
  flatten(row: Row): Row[] {
    const children = this.open.has(row.key) ? (row.children?.() ?? []) : [];
    return [row, ...children.flatMap((child) => this.flatten(child))];
  }

  showMore(row: Row): void {
    this.pages.set(row.key, (this.pages.get(row.key) ?? 1) * 2);
  }

  /** Opens the rows that lead to the selected block or thread. */
  openTo(row: Row): void {
    const { block, thread } = this.store.selection ?? {};
    if (!row.selected || block === undefined) return;
    this.open.add(row.key);
    if (thread !== undefined)
      this.open.add(`${row.key}/${block}`).add(`${row.key}/${block}/${Math.floor(thread / WARP)}`);
  }

  /** `spans` is the part of the group that passes the filter. */
  groupRow(key: string, group: Group, spans: Span[]): Row {
    const { store } = this;
    const { grid, block, blockNoun } = store.report;
    const whole = spans === group.spans;
    const count = whole ? group.count : spansSize(spans);
    const first = spans[0]?.[1];
    const regular = first && spans.every(([, threads]) => String(threads) === String(first));
    const blocks = blocksOf(spans);
    const threads = regular ? listed("thread", first, block) : "some threads";
    const cut = whole && spansSize(spans) < group.count ? ", and more" : "";
    const label = first ? `${threads} of ${listed(blockNoun, blocks, grid)}${cut}` : plural(count, "thread");
    const name = groupKey(group);
    return {
      key,
      level: 1,
      label,
      count,
      group,
      passes: group.passes,
      selected: store.selected(group) !== null,
      selection: { label, key, groups: (other) => groupKey(other) === name, spans: whole ? undefined : spans },
      children: first && group.count > 1 ? () => this.blockRows(key, group, spans, blocks) : undefined,
    };
  }

  private blockRows(parent: string, group: Group, spans: Span[], blocks: Ranges): Row[] {
    const moreKey = `${parent}/more`;
    const limit = BLOCKS_A_PAGE * (this.pages.get(moreKey) ?? 1);
    const listedBlocks: number[] = [];
    for (const block of members(blocks)) if (listedBlocks.push(block) === limit) break;
    const wanted = this.store.selection?.block;
    if (wanted !== undefined && contains(blocks, wanted) && !listedBlocks.includes(wanted)) listedBlocks.push(wanted);

    const rows = listedBlocks.map((block): Row => {
      const key = `${parent}/${block}`;
      const threads = threadsInBlock(spans, block);
      const name = groupKey(group);
      const label = this.store.blockName(block);
      const selection = { ...this.store.ofBlock(block), groups: (other: Group) => groupKey(other) === name };
      const children = () => this.warpRows(key, group, block, threads);
      return { ...this.part(group, block, threads), key, level: 2, label, selection, children };
    });
    const left = size(blocks) - rows.length;
    if (!left) return rows;
    const label = `show more of ${plural(left, `other ${this.store.report.blockNoun}`)}`;
    const count = spansSize(spans) - rows.reduce((sum, row) => sum + row.count, 0);
    return [...rows, { key: moreKey, level: 2, label, count, group, passes: undefined, selected: false }];
  }

  private warpRows(parent: string, group: Group, block: number, threads: Ranges): Row[] {
    const warps = union(threads.map(([first, last]) => [Math.floor(first / WARP), Math.floor(last / WARP)]));
    return [...members(warps)].map((warp) => {
      const key = `${parent}/${warp}`;
      const lanes = intersection(threads, lanesOf(warp));
      const selection = { ...this.store.ofWarp(block, warp), spans: [[only(block), lanes] satisfies Span] };
      const children = () => [...members(lanes)].map((thread) => this.laneRow(key, group, block, thread));
      return { ...this.part(group, block, lanes), key, level: 3, label: `warp ${warp}`, selection, children };
    });
  }

  private laneRow(parent: string, group: Group, block: number, thread: number): Row {
    const label = `lane ${thread % WARP}, thread ${index(thread, this.store.report.block)}`;
    const selection = this.store.ofThread(block, thread);
    return { ...this.part(group, block, only(thread)), key: `${parent}/${thread}`, level: 4, label, selection };
  }

  private part(group: Group, block: number, threads: Ranges): Pick<Row, "group" | "count" | "passes" | "selected"> {
    const selected = overlap(this.store.selected(group) ?? [], [[only(block), threads]]).length > 0;
    return { group, count: size(threads), passes: passesOf(group, block, threads), selected };
  }
}
