// Plans and fetches with openapi-typescript's types, and prints the file.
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

const plan = await client.POST("/v1/plan", { body: request });
if (!plan.data) throw new Error(plan.error.detail);
const file = await client.POST("/v1/tensors", { body: plan.data.request, parseAs: "arrayBuffer" });
if (!file.data) throw new Error(file.error.detail);
process.stdout.write(new Uint8Array(file.data));
