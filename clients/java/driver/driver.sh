#!/bin/sh
# The README explains the first line of flags. The second keeps the JVM's warnings out of stdout.
build=$(dirname "$0")
exec java \
  -Djdk.httpclient.bufsize=1048576 -XX:+UseSerialGC -Xms64m -Xmn32m -XX:TieredStopAtLevel=1 \
  -Xlog:disable -Xlog:all=warning:stderr \
  -cp "$build/driver-classes:$(cat "$build/classpath")" Driver "$@"
