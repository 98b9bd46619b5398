package dev.tensorwell;

import java.util.Objects;

/** One dimension of a shape in a {@link Signature}. */
public sealed interface Length {
  /** Exactly this length. */
  static Length of(long length) {
    return new Fixed(length);
  }

  /** The same length wherever the name appears. A name has a letter in it. */
  static Length of(String name) {
    return new Named(name);
  }

  /** Any length. It goes by its tensor's name and its axis, as in {@code pixels.2}. */
  static Length any() {
    return new Any();
  }

  /**
   * A length that is a number.
   *
   * @param length the number
   */
  record Fixed(long length) implements Length {
    /** Refuses a negative length. */
    public Fixed {
      if (length < 0) {
        throw new IllegalArgumentException("a length is at least 0, not " + length);
      }
    }
  }

  /**
   * A length that has a name.
   *
   * @param name the name
   */
  record Named(String name) implements Length {
    /** Refuses null. */
    public Named {
      Objects.requireNonNull(name, "name");
    }
  }

  /** A length that is free. */
  record Any() implements Length {}
}
