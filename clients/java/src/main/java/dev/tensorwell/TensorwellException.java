package dev.tensorwell;

import java.io.IOException;

/** A failure of the server, the connection or a file. A sink's own errors are not wrapped. */
public abstract sealed class TensorwellException extends IOException
    permits FileChangedException,
        MalformedFileException,
        ProblemException,
        TooLargeException,
        TransportException {
  private static final long serialVersionUID = 1L;

  TensorwellException(String message, Throwable cause) {
    super(message, cause);
  }
}
