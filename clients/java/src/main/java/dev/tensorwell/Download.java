package dev.tensorwell;

import java.math.BigInteger;
import java.util.Optional;

/**
 * A finished download.
 *
 * @param size the file's length in bytes
 * @param etag equal ETags mean equal bytes
 * @param device where the tensors were made, such as {@code cpu} or {@code cuda:0}
 * @param seed the request's seed, given or drawn, if a tensor used it
 */
public record Download(
    long size, String etag, Optional<String> device, Optional<BigInteger> seed) {}
