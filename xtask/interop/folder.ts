import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";

/** A new folder in `parent` that holds these files. */
export async function folderWith(parent: string, files: Record<string, string>): Promise<string> {
  const folder = await mkdtemp(join(parent, "forge-"));
  for (const [name, content] of Object.entries(files)) await writeFile(join(folder, name), content);
  return folder;
}
