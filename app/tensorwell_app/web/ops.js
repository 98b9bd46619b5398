// Changes a spec's op. Fields that the new op lacks are set aside, and return with an op that has them.

export class OpChanger {
  #earlier = new WeakMap(); // For each spec, what it was under each of its earlier ops, the latest first.

  constructor(schema) {
    this.schema = schema;
  }

  change(spec, op) {
    const versions = [{ ...spec }, ...(this.#earlier.get(spec) ?? []).filter((each) => each.op !== spec.op)];
    this.#earlier.set(spec, versions);
    const { properties, required } = this.schema.modelOf({ op });
    const last = versions.find((each) => each.op === op) ?? {};
    const carried = (name) => {
      if (!Object.hasOwn(properties, name)) return last[name];
      const value = versions.find((each) => this.#means(each, name, properties[name]))?.[name];
      return value ?? (name === "shape" && required.includes(name) ? spec.shape : undefined);
    };
    const fields = Object.keys({ ...last, ...spec, ...properties }).map((name) => [name, carried(name)]);
    for (const name of Object.keys(spec)) delete spec[name];
    Object.assign(spec, Object.fromEntries(fields.filter(([, value]) => value !== undefined)), { op });
  }

  /** Passes what is set aside to the same tensors, after the request has been read again from its text. */
  handOver(before, after) {
    for (const [index, spec] of before.entries()) {
      if (!this.#earlier.has(spec)) continue;
      const isRenamed = before.length === after.length && !before.some(({ name }) => name === after[index].name);
      const heir = [after[index], ...after].find((each) => each?.name === spec.name) ?? (isRenamed && after[index]);
      if (heir) this.#earlier.set(heir, this.#earlier.get(spec));
    }
  }

  /**
   * Whether a spec's field means what `wanted` does. One of another type does not: `of` is a name or a list,
   * and a `shape` that is required gives the size, while one that is optional reshapes.
   */
  #means(spec, name, wanted) {
    const own = this.schema.modelOf(spec).properties[name];
    return own ? own.type === wanted.type : name in spec;
  }
}
