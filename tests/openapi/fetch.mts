// Plans and fetches with openapi-typescript's types, and prints the file.
import assert from "node:assert/strict";
import createClient from "openapi-fetch";
import type { components, paths } from "./api.js";

const client = createClient<paths>({ baseUrl: process.argv[2] });
const request: components["schemas"]["Request"] = {
  seed: "18446744073709551615",
  tensors: [
    {
      name: "w",
      op: "randn",
      shape: [4, 6],
      std: 0.02,
      dtype: "bfloat16",
      split: { sections: 4, dim: 1 },
    },
  ],
};

// @ts-expect-error The types know that randint needs `high`.
export const incomplete: components["schemas"]["Randint"] = { name: "x", op: "randint", shape: [] };

const signature: components["schemas"]["Signature"] = {
  tensors: [{ name: "x", dtype: "int64", shape: ["batch", 3, null] }],
};
const dims = { batch: 2, "x.2": 5 };
const sample = await client.POST("/v1/signatures/sample", { body: { signature, dims } });
assert.equal(sample.data?.tensors[0].op, "randint");
const report = await client.POST("/v1/signatures/check", {
  body: { signature, tensors: [{ name: "x", dtype: "int64", shape: [2, 3, 5] }] },
});
assert.deepEqual(report.data?.dims, dims);
assert.equal((await client.GET("/v1/promotion")).data?.promote.uint32.int8, null);

const plan = await client.POST("/v1/plan", { body: request });
if (!plan.data) throw new Error(plan.error.detail);
const file = await client.POST("/v1/tensors", { body: plan.data.request, parseAs: "arrayBuffer" });
if (!file.data) throw new Error(file.error.detail);
process.stdout.write(new Uint8Array(file.data));
