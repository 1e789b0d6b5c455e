// nginx with the settings that the manual gives, and a certificate that this process trusts.

import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { getCACertificates, setDefaultCACertificates } from "node:tls";
import { nginxSettingsIn, runNginx } from "../nginx.js";
import type { Listener } from "../process.js";

export async function startNginx(
  manual: string,
  folder: string,
  url: URL,
  gateway: URL,
): Promise<Listener> {
  const [certificate, key] = [join(folder, "certificate.pem"), join(folder, "key.pem")];
  const request =
    "req -x509 -newkey rsa:2048 -nodes -subj /CN=team -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-out", certificate, "-keyout", key], {
    stdio: "ignore",
  });
  setDefaultCACertificates([...getCACertificates(), await readFile(certificate, "utf8")]);

  const server = nginxSettingsIn(manual)
    .replace("listen 443", `listen ${url.host}`)
    .replace(/(?<=ssl_certificate ).*;/, `${certificate};`)
    .replace(/(?<=ssl_certificate_key ).*;/, `${key};`)
    .replace("127.0.0.1:8080", gateway.host);
  return runNginx(server, folder, url);
}
