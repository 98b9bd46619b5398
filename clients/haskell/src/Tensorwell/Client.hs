{-# LANGUAGE OverloadedStrings #-}

-- | The calls to a server.
module Tensorwell.Client (plan, fetch, save, saveWithProgress, stream, streamWithProgress) where

import Control.Exception (throwIO)
import Control.Monad (when)
import Data.ByteString (ByteString)
import qualified Data.ByteString as Bytes
import Data.ByteString.Internal (fromForeignPtr, mallocByteString)
import Data.ByteString.Unsafe (unsafeUseAsCStringLen)
import Data.IORef (newIORef, readIORef, writeIORef)
import Foreign (copyBytes, plusPtr, withForeignPtr)
import Tensorwell.Answer (lengthCheck)
import Tensorwell.Config
import Tensorwell.Error
import Tensorwell.File (decodeTensors, withReplacement)
import Tensorwell.Plan (Plan)
import Tensorwell.Tensor (Tensors)
import Tensorwell.Transfer
import Tensorwell.Wire (postForJson)

-- | Check a request and learn its file's size and layout, without making anything.
plan :: IsRequest r => Client -> r -> IO Plan
plan client = postForJson client "/v1/plan" . requestBytes

-- | Download into memory. A file past 'configMaxBytes' is refused before its body is read.
fetch :: IsRequest r => Client -> r -> IO Tensors
fetch client wanted = do
  file <- newIORef Bytes.empty
  -- One buffer of the final size: joining chunks would need twice the memory.
  transfer client wanted $ \size -> do
    when (size > cap) (throwIO (OverMemoryCap size cap))
    buffer <- mallocByteString size
    writeIORef file (fromForeignPtr buffer 0 size)
    pure $ \progress chunk -> withForeignPtr buffer $ \start -> unsafeUseAsCStringLen chunk $ \(from, count) ->
      copyBytes (start `plusPtr` (progressDone progress - count)) from count
  orThrow . decodeTensors =<< readIORef file
  where
    cap = configMaxBytes (clientConfig client)

-- | Download to a file in flat memory. The path changes only once the whole file has come, and a
-- failure leaves nothing behind.
save :: IsRequest r => Client -> r -> FilePath -> IO ()
save client wanted path = saveWithProgress client wanted path (const (pure ()))

-- | 'save', reporting after each chunk.
saveWithProgress :: IsRequest r => Client -> r -> FilePath -> (Progress -> IO ()) -> IO ()
saveWithProgress client wanted path report =
  withReplacement path $ \file -> streamWithProgress client wanted (Bytes.hPut file) report

-- | Hand the file to a sink in chunks, which it may keep. Each byte comes once and in order, even
-- across a resume. The time that the sink takes does not count towards the timeout.
stream :: IsRequest r => Client -> r -> (ByteString -> IO ()) -> IO ()
stream client wanted sink = streamWithProgress client wanted sink (const (pure ()))

-- | 'stream', reporting after each chunk.
streamWithProgress :: IsRequest r => Client -> r -> (ByteString -> IO ()) -> (Progress -> IO ()) -> IO ()
streamWithProgress client wanted sink report =
  transfer client wanted $ \size -> do
    check <- lengthCheck client size
    pure (\progress chunk -> check chunk >> sink chunk >> report progress)
