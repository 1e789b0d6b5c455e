// nginx with the settings that the manual gives, and a certificate that this process trusts.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { getCACertificates, setDefaultCACertificates } from "node:tls";
import { eventually } from "../eventually.js";
import type { Listener } from "../process.js";
import { findProgram } from "../programs.js";

const TEMPORARY_FOLDERS = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];

export async function startNginx(manual: string, folder: string, url: URL, gateway: URL): Promise<Listener> {
  const [certificate, key] = [join(folder, "certificate.pem"), join(folder, "key.pem")];
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=team -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-out", certificate, "-keyout", key], { stdio: "ignore" });
  setDefaultCACertificates([...getCACertificates(), await readFile(certificate, "utf8")]);

  const server = (/```nginx\n(.*?)```/s.exec(manual)?.[1] ?? assert.fail("the manual has no nginx"))
    .replace("listen 443", `listen ${url.host}`)
    .replace(/(?<=ssl_certificate ).*;/, `${certificate};`)
    .replace(/(?<=ssl_certificate_key ).*;/, `${key};`)
    .replace("127.0.0.1:8080", gateway.host);
  const folders = TEMPORARY_FOLDERS.map((name) => `${name}_temp_path ${name};`).join(" ");
  const config = `daemon off; master_process off; pid nginx.pid; events {}
    http { access_log off; ${folders} ${server} }`;
  await writeFile(join(folder, "nginx.conf"), config);

  const args = ["-p", folder, "-c", "nginx.conf", "-e", "stderr"];
  const nginx = spawn(findProgram(["nginx"], ["/usr/sbin"]), args, { stdio: "inherit" });
  const exited = once(nginx, "exit");
  const stop = async () => {
    nginx.kill();
    await exited;
  };
  await eventually(async () => assert.ok((await fetch(new URL("/healthz", url))).ok)).catch(
    async (error) => {
      await stop();
      throw error;
    },
  );
  return { url, stop };
}
