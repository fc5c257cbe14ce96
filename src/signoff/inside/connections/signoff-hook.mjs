// Signoff's stop hook for DeepSeek Harness. `signoff connect dsh` wrote this file, and `--undo` removes it.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";

export const name = "signoff-hook";

export async function apply(ctx, { program, args }) {
  const ask = (event, signal) =>
    new Promise((resolve) => {
      const child = execFile(program, args, { cwd: event.cwd, signal }, (error, output) => {
        try {
          if (error) throw error;
          resolve(JSON.parse(output || "{}"));
        } catch (fault) {
          resolve(signal?.aborted ? {} : { systemMessage: `Signoff could not verify this change: ${fault.message}` });
        }
      });
      child.stdin?.on("error", () => {}).end(JSON.stringify(event));
    });

  // A subagent's work is judged when the agent that started it stops.
  const tell = async (hook_event_name, { session: { header } }, signal) =>
    header.origin === "subagent" ? {} : ask({ hook_event_name, session_id: header.id, cwd: header.cwd }, signal);

  const message = (text) => ({
    id: randomUUID(),
    role: "user",
    content: [{ type: "text", text }],
    source: { kind: "signoff", form: "notice", summary: text.split("\n")[0].slice(0, 120) },
  });

  ctx.on("agent/pre-step", async ({ agent, step, signal }, next) => {
    if (step === 1) await tell("UserPromptSubmit", agent, signal);
    return next();
  });

  ctx.on("agent/turn-stopping", async ({ agent, signal }) => {
    const { reason, systemMessage } = await tell("Stop", agent, signal);
    if (reason) agent.steer(message(reason));
    else if (systemMessage) {
      agent.session.append("user/message", message(systemMessage), { surfaceOp: "append" });
      console.error(systemMessage);
    }
  });

  if (process.env.SIGNOFF_PROBE) await ask({ hook_event_name: "Loaded" });
}
