package dev.tensorwell;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.http.HttpClient;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class TransferTest {
  private static final Spec.Randn NOISE = Spec.randn("x", Shape.of(1 << 20));
  private static final Request SEEDED = Request.builder().seed(7).add(NOISE).build();
  private static final String BUSY = "{\"code\": \"busy\", \"detail\": \"later\"}";
  private static final String FILE = "Content-Type: application/octet-stream";
  private static final Duration BRIEF = Duration.ofMillis(300);

  @TempDir Path folder;

  private static void assertArrivesWhole(TensorwellClient.Builder client) throws IOException {
    assertArrayEquals(Live.bytes(Live.client(), SEEDED), Live.bytes(client.build(), SEEDED));
  }

  @Test
  void cutsInTheHeaderAndTheDataAreResumed() throws IOException {
    try (Relay relay =
        new Relay(Relay.cutAfter(0), Relay.cutAfter(5), Relay.cutAfter(3_000_001), Relay.PASS)) {
      assertArrivesWhole(relay.client());
      assertEquals(4, relay.requests.size());
      assertFalse(relay.requests.get(3).contains("offset=0&"));
    }
  }

  @Test
  void progressRenewsTheRetries() throws IOException {
    try (Relay relay = new Relay(Relay.cutAfter(1_000_000))) {
      assertArrivesWhole(relay.client().retries(2));
      assertTrue(relay.requests.size() >= 5);
    }
  }

  @ParameterizedTest
  @EnumSource(Rng.class)
  void anUnseededRequestResumesWithTheSeedThatWasDrawn(Rng rng) throws IOException {
    Request.Builder request = Request.builder().rng(rng).add(NOISE);
    if (rng == Rng.CUDA) {
      request.gpu("t4");
    }
    try (Relay relay = new Relay(Relay.cutAfter(1_000_000), Relay.PASS)) {
      ByteArrayOutputStream got = new ByteArrayOutputStream();
      Download download = relay.client().build().stream(request.build(), got);
      request.seed(download.seed().orElseThrow());
      assertArrayEquals(Live.bytes(Live.client(), request.build()), got.toByteArray());
    }
  }

  @Test
  void resumingJsonTextKeepsItsNumbersAsWritten() throws IOException {
    String text =
        """
        \ufeff{"seed": null, "tensors": [{"name": "r", "op": "rand", "shape": [99999]},
          {"name": "z", "op": "full", "shape": [], "fill_value": -0.0},
          {"name": "n", "op": "full", "shape": [], "fill_value": 9007199254740993}]}""";
    try (Relay relay = new Relay(Relay.cutAfter(1000), Relay.PASS)) {
      TensorFile file = relay.client().build().fetch(Request.fromJson(text));
      assertEquals(-0.0, file.tensor("z").getDouble());
      assertEquals(9007199254740993L, file.tensor("n").getLong());
    }
  }

  @Test
  void aStalledBodyIsResumed() throws IOException {
    try (Relay relay = new Relay(Relay.stallAfter(1000), Relay.PASS)) {
      assertArrivesWhole(relay.client().timeout(Duration.ofSeconds(3)));
      assertTrue(relay.requests.get(1).contains("?offset=1000&"));
    }
  }

  @Test
  void silenceBeforeOrWithinABodyTimesOut() throws IOException {
    for (Relay.Step step : List.of(Relay.SILENCE, Relay.stallAfter(1000))) {
      try (Relay relay = new Relay(step)) {
        var client = relay.client().timeout(BRIEF).retries(0).build();
        assertThrows(TimedOutException.class, () -> client.fetch(SEEDED));
      }
    }
  }

  @Test
  void aBusyServerIsAskedAgainEvenWhileResuming() throws IOException {
    Relay.Step busy = Relay.answer(503, BUSY, "Retry-After: 0");
    try (Relay relay =
        new Relay(busy, Relay.cutAfter(1000), busy, Relay.answer(502, "<html>"), Relay.PASS)) {
      assertArrivesWhole(relay.client());
      assertEquals(5, relay.requests.size());
    }
  }

  @Test
  void aServerThatStaysBusyIsReportedWithItsRetryAfter() throws IOException {
    try (Relay relay = new Relay(Relay.answer(503, BUSY, "Retry-After: 1"))) {
      var client = relay.client().retries(1).build();
      var problem = assertThrows(ProblemException.class, () -> client.plan(SEEDED));
      assertEquals("busy", problem.code());
      assertEquals(Optional.of(Duration.ofSeconds(1)), problem.retryAfter());
      assertEquals(2, relay.requests.size());
    }
  }

  @Test
  void retryAfterMayBeADate() throws IOException {
    String past = "Retry-After: Sun, 06 Nov 1994 08:49:37 GMT";
    try (Relay relay = new Relay(Relay.answer(429, "", past))) {
      var client = relay.client().retries(1).build();
      var problem = assertThrows(ProblemException.class, () -> client.plan(SEEDED));
      assertEquals(Optional.of(Duration.ZERO), problem.retryAfter());
      assertEquals(2, relay.requests.size());
    }
  }

  @ParameterizedTest
  @EnumSource(HttpClient.Redirect.class)
  void anyHttpClientKeepsTheKeyFromOtherOrigins(HttpClient.Redirect policy) throws IOException {
    try (Relay other = new Relay(Relay.PASS);
        Relay own =
            new Relay(
                Relay.cutAfter(1000),
                (request, client) -> {
                  String target = request.split(" ")[1].replace(Relay.PREFIX, other.url());
                  Relay.answer(307, "", "Location: " + target).play(request, client);
                })) {
      HttpClient http = HttpClient.newBuilder().followRedirects(policy).build();
      assertArrivesWhole(own.client().apiKey("sesame").httpClient(http));
      assertTrue(own.requests.get(1).contains("sesame"));
      assertFalse(other.requests.get(0).contains("sesame"));
    }
  }

  @Test
  void aRedirectThatLeadsNowhereIsAnError() throws IOException {
    for (String location : List.of("", "not a url", "mailto:x", "ftp://127.0.0.1/", "?again")) {
      try (Relay relay = new Relay(Relay.answer(308, "", "Location: " + location))) {
        var client = relay.client().build();
        var error = assertThrows(TransportException.class, () -> client.plan(SEEDED));
        assertTrue(error.getMessage().contains("redirected"), error.getMessage());
        assertEquals(location.equals("?again") ? 6 : 1, relay.requests.size());
      }
    }
  }

  @Test
  void aSlowSinksBytesAreNotOverwrittenByLaterOnes() throws IOException {
    ByteArrayOutputStream got = new ByteArrayOutputStream();
    Request request = Request.of(Spec.arange("x", 2_000_000));
    OutputStream slow =
        new OutputStream() {
          @Override
          public void write(int value) {
            got.write(value);
          }

          @Override
          public void write(byte[] bytes, int start, int count) {
            LockSupport.parkNanos(1_000_000);
            got.write(bytes, start, count);
          }
        };
    Live.client().stream(request, slow);
    var direct = TensorwellClient.builder(Live.url()).httpClient(HttpClient.newHttpClient());
    assertArrayEquals(Live.bytes(direct.build(), request), got.toByteArray());
  }

  @Test
  void anInterruptBeforeTheAnswerDropsTheConnection() throws Exception {
    Thread caller = Thread.currentThread();
    CompletableFuture<Integer> next = new CompletableFuture<>();
    Relay.Step interrupts =
        (request, client) -> {
          caller.interrupt();
          next.complete(client.getInputStream().read());
        };
    try (Relay relay = new Relay(interrupts)) {
      assertThrows(InterruptedIOException.class, () -> relay.client().build().fetch(SEEDED));
      assertTrue(Thread.interrupted());
      assertEquals(-1, next.get(30, TimeUnit.SECONDS));
    }
  }

  @Test
  void aRefusalIsNotRetried() throws IOException {
    try (Relay relay = new Relay(Relay.answer(401, "no"))) {
      var client = relay.client().build();
      assertEquals(401, assertThrows(ProblemException.class, () -> client.fetch(SEEDED)).status());
      assertEquals(1, relay.requests.size());
    }
  }

  @Test
  void otherBytesAreNeverMixedIn() throws IOException {
    Relay.Step refuses = Relay.rewrite(sent -> sent.replace("\"seed\":\"7\"", "\"seed\":\"8\""));
    for (Relay.Step other : List.of(refuses, Relay.answer(200, "abc", FILE, "ETag: \"o\""))) {
      try (Relay relay = new Relay(Relay.cutAfter(1000), other)) {
        assertThrows(FileChangedException.class, () -> relay.client().build().fetch(SEEDED));
      }
    }
  }

  @Test
  void aProxyThatDropsTheOffsetIsCaught() throws IOException {
    Relay.Step dropsQuery = Relay.rewrite(sent -> sent.replaceFirst("\\?\\S+", ""));
    try (Relay relay = new Relay(Relay.cutAfter(3_000_000), dropsQuery)) {
      var error = assertThrows(TransportException.class, () -> assertArrivesWhole(relay.client()));
      assertTrue(error.getMessage().contains("ignored the offset"), error.getMessage());
    }
  }

  @Test
  void aFailedSaveLeavesTheOldFileAndNothingElse() throws IOException {
    Path path = Files.writeString(folder.resolve("x"), "old");
    Relay.Step garbage = Relay.answer(200, "not safetensors", FILE, "ETag: \"e\"");
    try (Relay relay = new Relay(Relay.cutAfter(1000), garbage)) {
      var client = relay.client().retries(0).build();
      assertThrows(TransportException.class, () -> client.save(SEEDED, path));
      assertThrows(MalformedFileException.class, () -> client.save(SEEDED, path));
    }
    try (Stream<Path> files = Files.list(folder)) {
      assertEquals(List.of(path), files.toList());
    }
    assertEquals("old", Files.readString(path));
  }

  @Test
  void aSinksErrorPassesThroughAndIsNotRetried() throws IOException {
    IOException full = new IOException("no space");
    OutputStream sink =
        new OutputStream() {
          @Override
          public void write(int value) throws IOException {
            throw full;
          }
        };
    try (Relay relay = new Relay(Relay.PASS)) {
      var client = relay.client().build();
      assertSame(full, assertThrows(IOException.class, () -> client.stream(SEEDED, sink)));
      assertEquals(1, relay.requests.size());
      assertThrows(IOException.class, () -> client.stream(SEEDED, new PrintStream(sink)));
    }
  }

  @Test
  void anInterruptEndsTheDownloadAndKeepsTheFlag() throws IOException {
    try (Relay relay = new Relay(Relay.stallAfter(1000))) {
      var client = relay.client().build();
      Progress interrupt = (done, total) -> Thread.currentThread().interrupt();
      assertThrows(
          InterruptedIOException.class,
          () -> client.stream(SEEDED, OutputStream.nullOutputStream(), interrupt));
      assertTrue(Thread.interrupted());
    }
  }

  @Test
  void aClosedPortIsReportedWithItsAddress() throws IOException {
    int port;
    try (ServerSocket own = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
      port = own.getLocalPort();
    }
    var client = TensorwellClient.create("http://127.0.0.1:" + port);
    var error = assertThrows(TransportException.class, () -> client.fetch(SEEDED));
    assertTrue(error.getMessage().contains("127.0.0.1:" + port), error.getMessage());
  }
}
