// Stored messages as turns, so that the past is drawn by the same code as the present.
import { addCall, newTurn, type Turn } from "./turn.js";
import type { Message } from "./wire.js";

/** Groups messages, oldest first, by their runs. A result whose call is on an earlier page is left out. */
export function turnsOf(messages: readonly Message[]): Turn[] {
  const turns: Turn[] = [];
  for (const message of messages) {
    let turn = turns.at(-1);
    const opens = message.role === "user" || message.role === "event";
    // A fork or a client's own history brings many exchanges in one run.
    if (turn?.run !== message.run || (opens && turn.steps.length > 0)) turns.push((turn = { ...newTurn(message.run), key: message.id, status: "ended" }));
    add(turn, message);
  }
  return turns;
}

function add(turn: Turn, { role, text = "", data = [], files = [], reasoning = "", calls = [], call: answered = "", result, components = [], approved }: Message): void {
  if (role === "assistant") {
    const step = { text, reasoning, calls: [], open: false };
    turn.steps.push(step);
    for (const { id, tool, input } of calls) addCall(turn, step.calls, id, tool, JSON.stringify(input));
  } else if (role === "tool") {
    const call = turn.calls.get(answered);
    if (!call || !result) return;
    call.result = { status: result.status, output: result.output ?? "", whole: result.file, proposal: result.proposal, files };
    if (approved) call.decision = { verdict: "approve", by: approved.by, edited: approved.edited ?? false };
    call.trees = components.map(({ id, tree, text }) => ({ id, root: tree, text }));
  } else turn.inputs.push({ role, text, data, files, result });
}
