// Reads a list of FHIR R4 bundles, and prints a list of the errors in each, as two validators find them.
const { indexStructureDefinitionBundle, validateResource } = require("@medplum/core");
const { readJson } = require("@medplum/definitions");
const { Fhir } = require("fhir");

for (const part of ["types", "resources"]) indexStructureDefinitionBundle(readJson(`fhir/r4/profiles-${part}.json`));

function byMedplum(bundle) {
  try {
    // Within a bundle it skips a resource's own invariants.
    for (const resource of [bundle, ...bundle.entry.flatMap((entry) => entry.resource ?? [])]) validateResource(resource);
    return [];
  } catch (error) {
    return error.outcome.issue.map((issue) => `${issue.expression}: ${issue.details.text}`);
  }
}

function byFhirJs(bundle) {
  const { messages } = new Fhir().validate(bundle, { errorOnUnexpected: true });
  return messages.filter(({ severity }) => ["error", "fatal"].includes(severity)).map((one) => `${one.location}: ${one.message}`);
}

const bundles = JSON.parse(require("node:fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(bundles.map((bundle) => [...byMedplum(bundle), ...byFhirJs(bundle)])));
