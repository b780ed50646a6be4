// The peer's kiosk. Arguments: CouchDB's URL, a folder, a file of records, "backlog" or "live",
// and replication options as JSON. Prints milliseconds: one figure, or one per record.
const PouchDB = require("pouchdb");
const [url, folder, file, mode, json] = process.argv.slice(2);
const records = JSON.parse(require("fs").readFileSync(file));
const options = JSON.parse(json);

async function main() {
  const local = new PouchDB(folder);
  const remote = new PouchDB(url);
  await remote.info();
  if (mode === "backlog") {
    await local.bulkDocs(records);
    const start = performance.now();
    const result = await local.replicate.to(remote, options);
    if (result.docs_written !== records.length) throw new Error("records are missing");
    return [performance.now() - start];
  }
  const replication = local.replicate.to(remote, { live: true, ...options });
  const times = [];
  for (const record of records) {
    await new Promise((resolve) => setTimeout(resolve, 20));
    const acknowledged = new Promise((resolve) => replication.once("change", resolve));
    const start = performance.now();
    await local.put(record);
    await acknowledged;
    times.push(performance.now() - start);
  }
  return times;
}

main().then((times) => {
  console.log(JSON.stringify(times));
  process.exit(0);
});
