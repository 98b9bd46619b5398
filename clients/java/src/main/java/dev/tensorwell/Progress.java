package dev.tensorwell;

/** Watches a download, on the thread that asked for it. Throwing from it ends the download. */
@FunctionalInterface
public interface Progress {
  /** Ignores every report. */
  Progress NONE = (done, total) -> {};

  /** Reports the bytes so far, which never go down, and the file's size. */
  void update(long done, long total);
}
