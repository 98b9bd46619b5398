/**
 * A client for Tensorwell, which makes tensors with PyTorch and sends them as one safetensors file.
 *
 * <p>Describe tensors with {@link dev.tensorwell.Spec}, gather them in a {@link
 * dev.tensorwell.Request} and give that to a {@link dev.tensorwell.TensorwellClient}. Read the
 * answer, or any saved safetensors file, through {@link dev.tensorwell.TensorFile}.
 *
 * <p>No method takes or returns null.
 */
package dev.tensorwell;
