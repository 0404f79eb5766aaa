// What Python hands over. `cudadbg/_views/html/payload.py` builds it.

/** Sorted, disjoint and inclusive. */
export type Ranges = [first: number, last: number][];
/** These threads of each of these blocks. */
export type Span = [blocks: Ranges, threads: Ranges];
export type Dim3 = [number, number, number];
export type Place = [file: string, line: number];
export type Role = "faulted" | "root" | "holder" | "victim" | "bystander";

export interface Look {
  label: string;
  glyph: string;
  colour: string;
  live: boolean;
}

export interface Frame {
  file: string;
  line: number;
  function: string | null;
  user: boolean;
}

export interface Group {
  state: string;
  count: number;
  file?: string;
  line?: number;
  inexact?: true;
  role: Role;
  /** What a lock's holder did, and on which lines. */
  story?: { text: string; places: Place[] };
  /** It is in the same state as a root, so the map must draw it differently. */
  outlined?: true;
  /** An index into `Payload.chains`. */
  chain: number;
  /** An index into `Payload.tracks`. */
  track?: number;
  /** Before the last moment, these may cover only some of the group. */
  spans: Span[];
  passes?: [least: number, most: number];
  counters?: number[];
  rate?: number;
  advancing?: boolean;
  since?: number;
}

export interface Moment {
  time: number;
  blocks: [done: number, running: number, notStarted: number];
  groups: Group[];
}

export interface Track {
  label: string;
  place: Place | null;
  roles: Role[];
  points: ({ state: string; count: number; label: string; rate: number | null } | null)[];
}

export interface WaitNode {
  id: number;
  kind: string;
  who: string;
  what: string;
  spans: Span[];
  file: string;
  line: number | null;
  subject: string | null;
  expected: string | null;
  actual: string | null;
  root: boolean;
}

export interface WaitEdge {
  waiter: number;
  provider: number;
  label: string;
}

export interface Cause {
  kind: string;
  certainty: string;
  summary: string;
  details: string[];
  fix: string | null;
  places: Place[];
}

export interface Finding {
  title: string;
  summary: string;
  details: string[];
  places: Place[];
}

export interface Listing {
  name: string;
  /** It is the text below a `%%cuda`. */
  isCell: boolean;
  lines: [number: number, tokens: [kind: string, text: string][]][];
}

export interface Table {
  headings: string[];
  rows: string[][];
  numeric: string[];
}

export interface Payload {
  verdict: string;
  verdictLabel: string;
  launch: string;
  circumstances: string;
  environment: string;
  blockNoun: "block" | "program";
  grid: Dim3;
  block: Dim3;
  cause: Cause | null;
  /** The thread that every panel opens on. */
  focus: [block: number, thread: number] | null;
  /** What the holders of locks did on each line. */
  deeds: [Place, string][];
  findings: Finding[];
  unchecked: string[];
  observations: string[];
  notes: string[];
  /** By state, in order of interest. */
  looks: Record<string, Look>;
  sources: Listing[];
  /** In order. The last one is how the launch ended. */
  moments: Moment[];
  chains: Frame[][];
  /** Empty if no time passed. */
  tracks: Track[];
  stall: { time: number; label: string } | null;
  graph: { nodes: WaitNode[]; edges: WaitEdge[]; omitted: number };
  launches: Table;
  /** The host's threads and its streams, where they were seen. */
  host: { title: string; table: Table; places: Place[][]; open: boolean }[];
  variables: import("./panels/variables").KeptThread[];
  stdout: string;
  stderr: string;
}
