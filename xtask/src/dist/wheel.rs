//! The wheel: the Python library, and the program, which installers put on the `PATH`.

use std::fs;
use std::io::{Cursor, Write};

use anyhow::Result;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha2::{Digest, Sha256};
use zip::{System, ZipWriter, write::SimpleFileOptions};

use super::{Member, Program, files_in, licences};
use crate::workspace::root;

pub(super) fn build(program: &Program) -> Result<Member> {
    let Program { version, description, licence, platform, .. } = program;
    let (name, tag) = (format!("mcpweave-{version}"), format!("py3-none-{}", platform.wheel_tag));
    let readme = fs::read_to_string(root().join("packages/python/README.md"))?;
    let metadata = format!(
        "Metadata-Version: 2.4\nName: mcpweave\nVersion: {version}\nSummary: {description}\n\
         License-Expression: {licence}\nLicense-File: LICENSE-APACHE\nLicense-File: LICENSE-MIT\n\
         Classifier: Typing :: Typed\nRequires-Python: >=3.10\nDescription-Content-Type: text/markdown\n\n{readme}"
    );
    let format =
        format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: {tag}\n");

    let mut members = files_in("packages/python/src", "")?;
    members.push(program.member(&format!("{name}.data/scripts/"))?);
    members.extend(licences(&format!("{name}.dist-info/licenses/"))?);
    members.push(Member::new(format!("{name}.dist-info/METADATA"), metadata));
    members.push(Member::new(format!("{name}.dist-info/WHEEL"), format));
    let line = |Member { path, content, .. }: &Member| {
        format!(
            "{path},sha256={},{}\n",
            BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(content)),
            content.len()
        )
    };
    let record = format!("{name}.dist-info/RECORD");
    members.push(Member::new(
        &record,
        format!("{}{record},,\n", members.iter().map(line).collect::<String>()),
    ));

    let mut wheel = ZipWriter::new(Cursor::new(Vec::new()));
    for member in &members {
        wheel.start_file(
            &member.path,
            SimpleFileOptions::default().system(System::Unix).unix_permissions(member.mode()),
        )?;
        wheel.write_all(&member.content)?;
    }
    Ok(Member::new(format!("{name}-{tag}.whl"), wheel.finish()?.into_inner()))
}
