package dev.tensorwell;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import java.io.IOException;
import java.math.BigInteger;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class SpecTest {
  private static final Shape TWO = Shape.of(2);
  private static final Shape SQUARE = Shape.of(2, 2);

  static Stream<Arguments> ops() {
    return Stream.of(
        arguments(Spec.zeros("x", TWO), "float32 [2]", "[0.0, 0.0]"),
        arguments(Spec.ones("x", Shape.of()), "float32 []", "[1.0]"),
        arguments(Spec.empty("x", Shape.of(2, 0)), "float32 [2, 0]", "[]"),
        arguments(Spec.full("x", TWO, 7), "int64 [2]", "[7, 7]"),
        arguments(Spec.full("x", TWO, -0.0), "float32 [2]", "[-0.0, -0.0]"),
        arguments(Spec.full("x", TWO, true), "bool [2]", "[true, true]"),
        arguments(
            Spec.full("x", Shape.of(), new Complex(1, -2)),
            "complex64 []",
            "[Complex[re=1.0, im=-2.0]]"),
        arguments(
            Spec.full("x", Shape.of(), 0x1p63).dtype(DType.UINT64),
            "uint64 []",
            "[9223372036854775808]"),
        arguments(Spec.values("x", 1, 2, 3, 4).shape(SQUARE), "int64 [2, 2]", "[1, 2, 3, 4]"),
        arguments(Spec.values("x", Double.NaN, -1 / 0.0), "float32 [2]", "[NaN, -Infinity]"),
        arguments(Spec.values("x", new float[] {0.5f}), "float32 [1]", "[0.5]"),
        arguments(Spec.values("x", false, true), "bool [2]", "[false, true]"),
        arguments(Spec.arange("x", 3), "int64 [3]", "[0, 1, 2]"),
        arguments(Spec.arange("x", 3).start(1.0), "float32 [2]", "[1.0, 2.0]"),
        arguments(Spec.arange("x", 0).start(5).step(-2), "int64 [3]", "[5, 3, 1]"),
        arguments(Spec.linspace("x", 0, 1, 3), "float32 [3]", "[0.0, 0.5, 1.0]"),
        arguments(Spec.eye("x", 2), "float32 [2, 2]", "[1.0, 0.0, 0.0, 1.0]"),
        arguments(Spec.eye("x", 1).m(2), "float32 [1, 2]", "[1.0, 0.0]"),
        arguments(Spec.tril("x", SQUARE).fillValue(3), "float32 [2, 2]", "[3.0, 0.0, 3.0, 3.0]"),
        arguments(Spec.triu("x", SQUARE).diagonal(1), "float32 [2, 2]", "[0.0, 1.0, 0.0, 0.0]"),
        arguments(Spec.randn("x", TWO).mean(5).std(1e-20), "float32 [2]", "[5.0, 5.0]"),
        arguments(Spec.randint("x", TWO, 8).low(7), "int64 [2]", "[7, 7]"),
        arguments(Spec.linspace("x", 0, 5, 3).dtype(DType.INT8), "int8 [3]", "[0, 2, 5]"),
        arguments(Spec.eye("x", 2, 2, -1), "float32 [2, 2]", "[0.0, 0.0, 1.0, 0.0]"),
        arguments(
            Spec.bytes("x", TWO, DType.INT16, new byte[] {1, 2, -1, -1}), "int16 [2]", "[513, -1]"),
        arguments(Spec.bytes("x", Shape.of(0), DType.BOOL, new byte[0]), "bool [0]", "[]"),
        arguments(
            Spec.arange("x", 5).overwrite(0, 2, 9).overwrite(4, 5, -1),
            "int64 [5]",
            "[9, 9, 2, 3, -1]"),
        arguments(Spec.full("x", TWO, true).overwrite(1, 2, false), "bool [2]", "[true, false]"),
        arguments(
            Spec.zeros("x", Shape.of()).dtype(DType.COMPLEX64).overwrite(0, 1, new Complex(1, 2)),
            "complex64 []",
            "[Complex[re=1.0, im=2.0]]"),
        // torch.manual_seed(42); torch.empty(4, dtype=torch.bool).bernoulli_(0.1)
        arguments(
            Spec.bernoulli("x", Shape.of(4), 0.1).seed(42),
            "bool [4]",
            "[true, true, false, true]"),
        // torch.manual_seed(42); torch.randperm(4)
        arguments(Spec.randperm("x", 4).seed(42).shape(SQUARE), "int64 [2, 2]", "[2, 3, 0, 1]"));
  }

  @ParameterizedTest
  @MethodSource("ops")
  void eachOpGivesItsValues(Spec<?> spec, String type, String values) throws IOException {
    TensorView x = Live.fetch(spec);
    assertEquals("x: " + type, x.toString());
    assertEquals(
        values,
        switch (x.dtype().kind()) {
          case BOOL -> Arrays.toString(x.toBooleanArray());
          case INTEGER -> Arrays.toString(x.toBigIntegerArray());
          case COMPLEX -> Arrays.toString(x.toComplexArray());
          case FLOAT, QUANTIZED -> Arrays.toString(x.toFloatArray());
        });
  }

  @Test
  void aSeedGivesTorchsNumbers() throws IOException {
    Request request =
        Request.builder()
            .seed(42)
            .device(Device.CPU)
            .add(Spec.rand("a", TWO), Spec.rand("b", TWO).low(10).high(12).seed(42))
            .build();
    TensorFile file = Live.client().fetch(request);
    // torch.manual_seed(42); torch.rand(2)
    assertArrayEquals(new float[] {0.8823f, 0.9150f}, file.tensor("a").toFloatArray(), 1e-4f);
    assertArrayEquals(new float[] {11.7645f, 11.8300f}, file.tensor("b").toFloatArray(), 1e-4f);
  }

  @Test
  void wideSeedsTheGeneratorAndUnicodeReachTheFile() throws IOException {
    BigInteger widest = new BigInteger("18446744073709551615");
    Request.Builder builder =
        Request.builder().rng(Rng.PORTABLE).metadata("é", "\"😀\"").add(Spec.rand("重み", TWO));
    TensorFile file = Live.client().fetch(builder.seed(widest).build());
    assertEquals(Optional.of(widest), file.seed());
    assertEquals(Optional.of(widest), Live.client().fetch(builder.seed(-1).build()).seed());
    assertEquals("portable", file.metadata().get("tensorwell.rng"));
    assertEquals("\"😀\"", file.metadata().get("é"));
    assertEquals(List.of("重み"), file.names());
  }

  @Test
  void theCudaGeneratorDrawsAsTheNamedCard() throws IOException {
    Request.Builder request = Request.builder().seed(42).rng(Rng.CUDA).gpu("t4");
    request.add(Spec.randint("x", Shape.of(40_962), 1000));
    long[] drawn = Live.client().fetch(request.build()).tensor("x").toLongArray();
    // From tests/support/cuda_reference.py. A T4 has 40,960 threads, so a larger card differs here.
    assertArrayEquals(new long[] {771, 995}, Arrays.copyOfRange(drawn, 40_960, drawn.length));
  }

  static Stream<Arguments> splits() {
    return Stream.of(
        arguments(Split.size(5), List.of(5L, 5L, 2L)),
        arguments(Split.sections(5), List.of(3L, 3L, 2L, 2L, 2L)),
        arguments(Split.chunks(5), List.of(3L, 3L, 3L, 3L)),
        arguments(Split.indices(2, 2, 9), List.of(2L, 0L, 7L, 3L)),
        arguments(Split.lengths(11, 1), List.of(11L, 1L)),
        arguments(Split.size(1), LongStream.range(0, 12).mapToObj(i -> 1L).toList()));
  }

  @ParameterizedTest
  @MethodSource("splits")
  void partsComeBackInOrder(Split split, List<Long> lengths) throws IOException {
    var spec = Spec.arange("w", 12).shape(Shape.of(1, 12)).split(split.dim(-1));
    List<TensorView> parts = Live.client().fetch(Request.of(spec)).parts("w");
    assertEquals(lengths, parts.stream().map(part -> part.shape().get(1)).toList());
    assertArrayEquals(
        LongStream.range(0, 12).toArray(),
        parts.stream().flatMapToLong(part -> Arrays.stream(part.toLongArray())).toArray());
  }

  @Test
  void takeGivesOneShardUnderTheTensorsName() throws IOException {
    var shard = Spec.arange("w", 6).split(Split.sections(3).take(1));
    assertArrayEquals(new long[] {2, 3}, Live.fetch(shard).toLongArray());
  }

  @Test
  void anOptionLeavesTheOriginalAlone() {
    Spec.Randn base = Spec.randn("w", TWO);
    assertNotEquals(base, base.std(2));
    assertEquals(Spec.randn("w", TWO), base);
  }

  @Test
  void anOverwriteLeavesTheOriginalsRangesAlone() throws IOException {
    var base = Spec.arange("x", 3).overwrite(0, 1, 7);
    assertArrayEquals(new long[] {7, 8, 2}, Live.fetch(base.overwrite(1, 2, 8)).toLongArray());
    assertArrayEquals(new long[] {7, 1, 2}, Live.fetch(base).toLongArray());
  }

  @Test
  void aHiddenDrawTakesItsTurnButIsNotInTheFile() throws IOException {
    Request request =
        Request.builder()
            .seed(42)
            .add(Spec.rand("discarded", Shape.of(1)).hidden(), Spec.rand("kept", Shape.of(1)))
            .build();
    TensorFile file = Live.client().fetch(request);
    assertEquals(List.of("kept"), file.names());
    Plan plan = Live.client().plan(request);
    assertEquals(List.of("kept"), plan.tensors().stream().map(Plan.Entry::name).toList());
    // torch.manual_seed(42); torch.rand(2)[1]
    assertArrayEquals(new float[] {0.9150f}, file.tensor("kept").toFloatArray(), 1e-4f);
  }

  @Test
  void aCopyHasItsOriginalsDtypeUnlessItIsCast() throws IOException {
    Request request =
        Request.of(
            Spec.values("w", 1.0, 257.0).dtype(DType.FLOAT64).hidden(),
            Spec.copy("tied", "w").shape(Shape.of(2, 1)),
            Spec.copy("cast", "w").dtype(DType.BFLOAT16));
    TensorFile file = Live.client().fetch(request);
    assertEquals("tied: float64 [2, 1]", file.tensor("tied").toString());
    assertArrayEquals(new double[] {1, 257}, file.tensor("tied").toDoubleArray());
    assertEquals("cast: bfloat16 [2]", file.tensor("cast").toString());
    assertArrayEquals(new double[] {1, 256}, file.tensor("cast").toDoubleArray());
  }

  @Test
  void aFieldThatOldServersLackIsNotSentAtItsDefault() {
    assertEquals(
        "{'name':'e','op':'eye','dtype':'float32','n':2,'m':3}".replace('\'', '"'),
        Spec.eye("e", 2, 3, 0).hidden().hidden(false).toString());
  }

  static Stream<Arguments> badArguments() {
    return Stream.of(
        bad("negative length", () -> Shape.of(2, -1)),
        bad("overflows", () -> Shape.of(1L << 32, 0, 1L << 32)),
        bad("sections must be at least 1", () -> Split.sections(0)),
        bad("at least 0", () -> Device.cuda(-1)),
        bad("name cannot be empty", () -> Spec.ones("", TWO)),
        bad("start must be at least 0", () -> Spec.ones("x", TWO).overwrite(-1, 1, 0)),
        bad("stop must be at least 2", () -> Spec.ones("x", TWO).overwrite(2, 1, 0)),
        bad("lone surrogate", () -> Request.of(Spec.ones("\ud800", TWO))),
        bad("a seed is", () -> Request.builder().seed(BigInteger.ONE.shiftLeft(64))),
        bad("a scale is", () -> Spec.ones("q", TWO).quantization(Double.NaN, 0)),
        bad("must start with http", () -> TensorwellClient.builder("localhost:8000")),
        bad("query", () -> TensorwellClient.builder("http://127.0.0.1/?a=1")),
        bad("ASCII", () -> TensorwellClient.builder("http://127.0.0.1").apiKey("a\nb")),
        bad("positive", () -> TensorwellClient.builder("http://127.0.0.1").timeout(Duration.ZERO)));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("badArguments")
  void aBadArgumentIsRefusedAtOnceWithItsCause(String cause, Executable call) {
    String message = assertThrows(IllegalArgumentException.class, call).getMessage();
    assertTrue(message.contains(cause), message);
  }

  private static Arguments bad(String cause, Executable call) {
    return arguments(cause, call);
  }
}
