package dev.tensorwell;

import java.util.Locale;

/** Where the server makes the tensors. Its {@code toString()} is its name in a request. */
public sealed interface Device {
  /** The server's own choice, or the CPU if torch's generator draws. */
  Device DEFAULT = Named.DEFAULT;

  /** The first GPU if there is one, and otherwise the CPU. */
  Device CUDA_IF_AVAILABLE = Named.CUDA_IF_AVAILABLE;

  /** The CPU. */
  Device CPU = Named.CPU;

  /** The first GPU. A server without one refuses, with {@code device_unavailable}. */
  Device CUDA = Named.CUDA;

  /** {@return the GPU with this index} */
  static Device cuda(int index) {
    return new Cuda(index);
  }

  /** The devices that have no index. */
  enum Named implements Device {
    /** See {@link Device#DEFAULT}. */
    DEFAULT,
    /** See {@link Device#CUDA_IF_AVAILABLE}. */
    CUDA_IF_AVAILABLE,
    /** See {@link Device#CPU}. */
    CPU,
    /** See {@link Device#CUDA}. */
    CUDA;

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  /**
   * One GPU.
   *
   * @param index its index on the server, from 0
   */
  record Cuda(int index) implements Device {
    /** Refuses a negative index. */
    public Cuda {
      if (index < 0) {
        throw new IllegalArgumentException("a GPU's index is at least 0, not " + index);
      }
    }

    @Override
    public String toString() {
      return "cuda:" + index;
    }
  }
}
