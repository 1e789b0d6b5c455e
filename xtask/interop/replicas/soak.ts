// Restarts, kills and outages under steady load, and what each of them may cost.

import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { eventually } from "../eventually.js";
import { type Checks, runChecks } from "../tally.js";
import { type Cluster, type Setup, startCluster } from "./cluster.js";
import { type Call, startLoad, startUpstream } from "./load.js";

const OUTAGE_MS = 30_000;
const PAUSE_MS = 2_000;
/** A balancer or a replica may send a call just before it notices the death. */
const NOTICE_MS = 250;

interface Scene {
  cluster: Cluster;
  load: Awaited<ReturnType<typeof startLoad>>;
  runs: Map<string, string[]>;
  changes: ReturnType<typeof startChanges>;
  round: number;
}

/** Keeps creating tokens. `acknowledged` gathers those whose command has succeeded. */
function startChanges({ operator }: Cluster) {
  const [acknowledged, refusals]: [string[], string[]] = [[], []];
  let isStopping = false;
  const loop = (async () => {
    for (let number = 0; !isStopping; number++) {
      await operator("token", "create", `change-${number}`).then(
        ({ token }) => acknowledged.push(token),
        ({ stderr }) => refusals.push(stderr),
      );
      await setTimeout(500);
    }
  })();
  const stop = () => {
    isStopping = true;
    return loop;
  };
  return { acknowledged, refusals, stop };
}

async function statusAt(host: string, token: string): Promise<number> {
  const response = await fetch(`http://${host}/metrics`, {
    headers: { authorization: `Bearer ${token}` },
  });
  await response.body?.cancel();
  return response.status;
}

/** Returns the calls that have failed during `fault`, or soon after it. */
async function failuresDuring({ load }: Scene, fault: () => Promise<unknown>): Promise<Call[]> {
  const first = load.calls.length;
  await fault();
  await setTimeout(PAUSE_MS);
  await load.settle();
  const calls = load.calls.slice(first);
  const [failed, longest] = [
    calls.filter(({ error }) => error),
    Math.max(...calls.map((it) => (it.error ? 0 : it.ended - it.began))),
  ];
  console.log(
    `note    ${calls.length} calls, ${failed.length} failed; the longest of the others took ${longest} ms`,
  );
  assert.ok(calls.length > 20);
  return failed;
}

function chosenReplica({ cluster, round }: Scene) {
  return cluster.replicas[round % cluster.replicas.length] ?? assert.fail();
}

const checks: Checks<Scene> = {
  async "a rolling restart fails no call"(scene) {
    const restarting = async () => {
      for (const replica of scene.cluster.replicas) {
        await replica.stop();
        await replica.start();
      }
    };
    assert.deepEqual(await failuresDuring(scene, restarting), []);
  },

  async "stopping PostgreSQL fails no call, and changes are refused with the cause"(scene) {
    const { cluster, changes } = scene;
    const outage = async () => {
      await cluster.postgres.crash();
      await setTimeout(OUTAGE_MS);
      await cluster.postgres.start();
    };
    assert.deepEqual(await failuresDuring(scene, outage), []);
    assert.ok(changes.refusals.length > 0);
    for (const refusal of changes.refusals) assert.match(refusal, /the database at/);
  },

  async "cutting one replica off fails no call, and a revocation holds on the others within a second"(
    scene,
  ) {
    const [{ operator, replicas }, cutOff] = [scene.cluster, chosenReplica(scene)];
    const { token } = await operator("token", "create", "revoked");
    await eventually(async () => assert.equal(await statusAt(cutOff.host, token), 200));
    const outage = async () => {
      cutOff.network.setCut(true);
      const end = setTimeout(OUTAGE_MS).then(() => cutOff.network.setCut(false));
      const [second] = [setTimeout(1_000), await operator("token", "revoke", "revoked")];
      await second;
      const statuses = await Promise.all(replicas.map(({ host }) => statusAt(host, token)));
      await end;
      assert.deepEqual(
        statuses,
        replicas.map((it) => (it === cutOff ? 200 : 401)),
      );
    };
    assert.deepEqual(await failuresDuring(scene, outage), []);
    await eventually(async () => assert.equal(await statusAt(cutOff.host, token), 401));
  },

  async "killing a replica fails only the calls that it held"(scene) {
    const victim = chosenReplica(scene);
    let died = 0;
    const killing = async () => {
      await victim.kill();
      died = Date.now();
      await setTimeout(PAUSE_MS);
      await victim.start();
    };
    const failed = await failuresDuring(scene, killing);
    const passedThrough = (await scene.cluster.requests()).filter((line) =>
      line.includes(victim.host),
    );
    for (const call of failed) {
      const [ranAt = victim.host] = scene.runs.get(call.id) ?? [];
      // The answer to a question is a request of its own, which does not name its call.
      const wasHeld =
        ranAt === victim.host || call.isGuarded || passedThrough.some((it) => it.includes(call.id));
      assert.ok(wasHeld && call.began < died + NOTICE_MS, `${call.id}: ${call.error}`);
    }
  },

  async "no call has run twice"({ load, runs }) {
    assert.deepEqual(
      [...runs].filter(([, replicas]) => replicas.length > 1),
      [],
    );
    assert.ok(load.calls.every(({ id, error }) => error || runs.has(id)));
    assert.equal(new Set([...runs.values()].flat()).size, 3);
  },

  async "every replica has each acknowledged change"({ cluster, changes }) {
    assert.ok(changes.acknowledged.length > 10);
    for (const token of [...changes.acknowledged]) {
      for (const { host } of cluster.replicas) {
        await eventually(async () => assert.equal(await statusAt(host, token), 200));
      }
    }
  },
};

export async function soak(setup: Setup, rounds: number): Promise<void> {
  const undo: (() => unknown)[] = [];
  try {
    const upstream = await startUpstream();
    undo.push(upstream.stop);
    const cluster = await startCluster(setup, { work: upstream.entry }, []);
    undo.push(cluster.stop);
    const { token } = await cluster.operator("token", "create", "load", "--rate", "1000000");
    for (const { host } of cluster.replicas) {
      await eventually(async () => assert.equal(await statusAt(host, "wrong"), 401));
    }
    const [load, changes] = [await startLoad(cluster.url, token), startChanges(cluster)];
    undo.push(load.stop, changes.stop);
    for (let round = 0; round < rounds; round++) {
      await runChecks(`soak, round ${round + 1}`, checks, {
        cluster,
        load,
        runs: upstream.runs,
        changes,
        round,
      });
    }
  } finally {
    for (const step of undo.toReversed()) await step();
  }
}
