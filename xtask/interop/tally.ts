// Runs checks, and counts how they went.

export type Checks<Scene> = Record<string, (scene: Scene) => Promise<void>>;

export const tally = { passed: 0, failed: 0 };

export function pass(title: string): void {
  tally.passed += 1;
  console.log(`ok      ${title}`);
}

export function fail(title: string, error: unknown): void {
  tally.failed += 1;
  console.log(`FAILED  ${title}\n`, error);
}

export async function runChecks<Scene>(
  title: string,
  checks: Checks<Scene>,
  scene: Scene,
): Promise<void> {
  for (const [name, check] of Object.entries(checks)) {
    try {
      await check(scene);
      pass(`${title}: ${name}`);
    } catch (error) {
      fail(`${title}: ${name}`, error);
    }
  }
}
