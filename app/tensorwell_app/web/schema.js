// What the server's JSON Schema says about each field.

export class Schema {
  constructor(document) {
    this.root = document;
    const { mapping } = document.properties.tensors.items.discriminator;
    const order = document.properties.tensors.items.oneOf.map((option) => option.$ref);
    const ops = Object.entries(mapping).sort(([, a], [, b]) => order.indexOf(a) - order.indexOf(b));
    this.ops = new Map(ops.map(([op, $ref]) => [op, this.resolve({ $ref })]));
  }

  resolve(node) {
    return node.$ref ? this.root.$defs[node.$ref.split("/").pop()] : node;
  }

  /** The model of a spec's op, or the first op's if it names none. */
  modelOf({ op }) {
    return this.ops.get(String(op).trim().toLowerCase()) ?? [...this.ops.values()][0];
  }

  /** Each field of an object, with the alternatives that it may take other than null. */
  fields(object) {
    return Object.entries(object.properties).map(([name, field]) => ({
      name,
      description: field.description,
      usual: field.default ?? undefined,
      required: object.required?.includes(name) ?? false,
      options: (field.anyOf ?? [field]).map((o) => this.resolve(o)).filter((o) => o.type !== "null"),
    }));
  }

  /** The fields that only some ops have. */
  ownFields(op) {
    const shared = (name) => [...this.ops.values()].every((other) => name in other.properties);
    return this.fields(this.ops.get(op)).filter((field) => !shared(field.name));
  }

  isRandom(spec) {
    return "seed" in this.ops.get(spec.op).properties;
  }
}
