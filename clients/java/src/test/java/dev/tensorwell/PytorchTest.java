package dev.tensorwell;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.pytorch.Tensor;

class PytorchTest {
  private static final long[] SHAPE = {2, 2};

  private static TensorView ramp(DType dtype) throws IOException {
    return Live.fetch(Spec.arange("x", 5).start(1).shape(Shape.of(SHAPE)).dtype(dtype));
  }

  @ParameterizedTest
  @EnumSource(org.pytorch.DType.class)
  void buffersGoStraightIntoFromBlob(org.pytorch.DType theirs) throws IOException {
    TensorView x = ramp(DType.valueOf(theirs.name()));
    long[] shape = x.shape().toArray();
    Tensor tensor =
        switch (theirs) {
          case UINT8 -> Tensor.fromBlobUnsigned(x.toByteBuffer(), shape);
          case INT8 -> Tensor.fromBlob(x.toByteBuffer(), shape);
          case INT32 -> Tensor.fromBlob(x.toIntBuffer(), shape);
          case FLOAT32 -> Tensor.fromBlob(x.toFloatBuffer(), shape);
          case INT64 -> Tensor.fromBlob(x.toLongBuffer(), shape);
          case FLOAT64 -> Tensor.fromBlob(x.toDoubleBuffer(), shape);
        };
    String values =
        switch (theirs) {
          case UINT8 -> Arrays.toString(tensor.getDataAsUnsignedByteArray());
          case INT8 -> Arrays.toString(tensor.getDataAsByteArray());
          case INT32 -> Arrays.toString(tensor.getDataAsIntArray());
          case FLOAT32 -> Arrays.toString(tensor.getDataAsFloatArray());
          case INT64 -> Arrays.toString(tensor.getDataAsLongArray());
          case FLOAT64 -> Arrays.toString(tensor.getDataAsDoubleArray());
        };
    assertEquals(theirs, tensor.dtype());
    assertArrayEquals(SHAPE, tensor.shape());
    assertEquals(x.dtype().isIntegral() ? "[1, 2, 3, 4]" : "[1.0, 2.0, 3.0, 4.0]", values);
  }

  @Test
  void aNarrowFloatGoesInAsFloat32() throws IOException {
    Tensor tensor = Tensor.fromBlob(ramp(DType.BFLOAT16).toFloatBuffer(), SHAPE);
    assertArrayEquals(new float[] {1, 2, 3, 4}, tensor.getDataAsFloatArray());
  }

  @Test
  void scalarsAndEmptyTensorsGoInToo() throws IOException {
    for (Shape shape : List.of(Shape.of(), Shape.of(3, 0))) {
      TensorView x = Live.fetch(Spec.ones("x", shape));
      Tensor tensor = Tensor.fromBlob(x.toFloatBuffer(), x.shape().toArray());
      assertEquals(shape.elementCount(), tensor.getDataAsFloatArray().length);
    }
  }
}
