// Writes the bundle into the Python package. With --check, fails if the committed one is out of date.
import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const { outputFiles } = await build({
  entryPoints: [
    { in: "src/main.ts", out: "inspector" },
    { in: "src/styles/index.css", out: "inspector" },
    { in: "src/debugger/main.ts", out: "debugger" },
    { in: "src/debugger/styles.css", out: "debugger" },
  ],
  outdir: "../cudadbg/_views/assets",
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome111", "firefox113", "safari16.4"],
  write: false,
});

for (const { path, text } of outputFiles) {
  if (!process.argv.includes("--check")) {
    writeFileSync(path, text);
  } else if (readFileSync(path, "utf8") !== text) {
    console.error(`${path} is out of date. Run "npm run build" in js/ and commit it.`);
    process.exitCode = 1;
  }
}
