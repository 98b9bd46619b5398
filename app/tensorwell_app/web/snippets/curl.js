import { pretty } from "../json.js";
import { NEEDS_KEY } from "./literals.js";

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/**
 * curl writes a refusal where it would write the file, so that gets its name only on success. Status 22 means a refusal,
 * and a redirect would count as success unless curl is told to follow none. Nothing here ends the user's shell.
 */
export function curl({ url, keyed }, request) {
  const options = [
    "curl -sS --fail-with-body -L --max-redirs 0 -o tensors.part",
    quoted(`${url}/v1/tensors`),
    keyed && `-H "Authorization: Bearer \${TENSORWELL_API_KEY:?${NEEDS_KEY}}"`,
    `-d ${request ? quoted(pretty(request)) : "@request.json"}`,
  ];
  return `if ${options.filter(Boolean).join(" \\\n  ")}
then mv tensors.part tensors.safetensors
else [ $? = 22 ] && cat tensors.part >&2; rm -f tensors.part; false
fi
`;
}
