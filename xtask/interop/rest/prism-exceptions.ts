// The operations whose requests Prism does not accept, by the reason. A check fails if this is out of date.

const STYLES = "3.?/json/parameters-style.json";

/** For each reason, a spec's name and those of its tools. */
const BY_REASON: Record<string, [string, string][]> = {
  "Prism throws on a list with commas in a path": [
    [STYLES, "paths_standard paths_simple_nonExploded paths_simple_exploded"],
    [STYLES, "paths_matrix_nonExploded paths_label_nonExploded"],
  ],
  "Prism throws on an object with spaces or pipes as its delimiter": [
    [STYLES, "query_spaceDelimited_nonExploded query_pipeDelimited_nonExploded"],
    [STYLES, "formData_spaceDelimited_nonExploded form_data_pipeDelimited_nonExploded"],
  ],
  "the choices of a `oneOf` overlap, and Prism ignores a discriminator": [
    [
      "3.0/json/discriminators.json",
      "oneOfWithTopLevelDiscriminatorAndMapping oneOfWithTopLevelDiscriminatorNoMapping",
    ],
    [
      "3.0/json/discriminators.json",
      "patch_embedded-discriminator patch_oneof-allof-top-level-disc",
    ],
    [
      "3.0/json/discriminators.json",
      "patch_mapping-with-duplicate-schemas patch_mapping-of-schema-names",
    ],
    ["3.0/json/discriminators.json", "post_potentially-undefined-formData"],
    [
      "3.0/json/polymorphism.json",
      "patch_pets post_anything_one-of-object post_anything_one-of-object-ref",
    ],
  ],
  "the generators find no valid arguments": [
    [
      "3.?/json/schema-types.json",
      "quirks_entirelyIncompatibleAllOf quirks_partiallyUsableIncompatibleAllOf",
    ],
    ["3.?/json/schema-validation.json", "get_anything_jsonschema-formats"],
    ["3.1/json/schema-validation-local.json", "get_anything_jsonschema-formats"],
    ["3.0/json/circular-request-bodies.json", "directCircular"],
    ["3.0/json/schema-enums.json", "boolean_enumSupport"],
  ],
  "no style is defined for a list of objects in a header": [
    ["3.0/json/circular-paths.json", "put_anything"],
  ],
  "it needs two credentials in one header": [
    ["3.0/json/security-multiple.json", "post_anything_and"],
  ],
  "it has a parameter `accept`, which OpenAPI says to ignore": [
    ["3.1/json/readme.json", "askOwlbot"],
  ],
};

/** Returns the tools of the spec `name` that are exceptions. */
export function exceptionsIn(name: string): string[] {
  const isOfSpec = ([spec]: [string, string]) =>
    spec === name || spec === name.replace(/^3\.\d/, "3.?");
  return Object.values(BY_REASON)
    .flat()
    .filter(isOfSpec)
    .flatMap(([, tools]) => tools.split(" "));
}
