// What Python hands over. `cudadbg/_frontend/debugger/panel.py` builds it.

/** By file, each line's tokens. */
export type Sources = Record<string, [kind: string, text: string][][]>;

export interface Breakpoint {
  number: number;
  file: string;
  line: number;
  condition: string | null;
}

export interface Lane {
  lane: number;
  file: string;
  line: number;
  state: string;
}

export interface Stop {
  launch: string;
  isPast: boolean;
  block: number;
  thread: number;
  level: number;
  frames: { function: string; file: string; line: number }[];
  variables: { name: string; type: string; text: string }[];
  /** The live ones of the warp in focus. */
  lanes: Lane[];
}

export interface State {
  /** How many of the panel's commands are done. */
  answered: number;
  canRun: boolean;
  isRunning: boolean;
  breakpoints: Breakpoint[];
  log: string;
  pictures: [title: string, png: string][];
  stop?: Stop | null;
}

export type Send = (command: string) => void;
