{-# LANGUAGE LambdaCase #-}
{-# LANGUAGE OverloadedStrings #-}

-- | One download, across as many connections as it takes.
module Tensorwell.Transfer (IsRequest, RawJson (..), Progress (..), requestBytes, transfer) where

import Control.Monad (unless, when)
import Data.Aeson (Object, Value (..), decodeStrict', encode, toJSON)
import qualified Data.Aeson.KeyMap as KeyMap
import Data.ByteString (ByteString)
import qualified Data.ByteString.Char8 as Chars
import Data.ByteString.Lazy (toStrict)
import Data.IORef
import Data.Text.Encoding (decodeLatin1, encodeUtf8)
import Network.HTTP.Types (ResponseHeaders)
import Tensorwell.Answer
import Tensorwell.Config (Client)
import Tensorwell.Plan (Plan (..))
import Tensorwell.Request (Request)
import Tensorwell.Wire

-- | A spec file's bytes, sent exactly as they are: @RawJson \<$> ByteString.readFile path@.
newtype RawJson = RawJson ByteString
  deriving (Eq, Show)

-- | Whatever describes a file: a 'Request', t'RawJson' or a 'Plan'.
class IsRequest r where
  source :: r -> Source

data Source = Typed Value | Verbatim ByteString | Planned Plan

instance IsRequest Request where source = Typed . toJSON

instance IsRequest RawJson where source (RawJson bytes) = Verbatim bytes

instance IsRequest Plan where source = Planned

requestBytes :: IsRequest r => r -> ByteString
requestBytes = sourceBytes . source

sourceBytes :: Source -> ByteString
sourceBytes = \case
  Typed document -> toStrict (encode document)
  Verbatim bytes -> bytes
  Planned planned -> toStrict (encode (planRequest planned))

-- | The bytes so far, and the size of the file.
data Progress = Progress {progressDone :: !Int, progressTotal :: !Int}
  deriving (Eq, Show)

-- | What is known once the first answer has arrived.
data Download = Download
  { firstHeaders :: ResponseHeaders,
    etag :: ByteString,
    size :: Int,
    sink :: Progress -> ByteString -> IO ()
  }

-- | Hand every byte to a sink once, in order. The sink is made when the size is known.
transfer :: IsRequest r => Client -> r -> (Int -> IO (Progress -> ByteString -> IO ())) -> IO ()
transfer client wanted open = do
  started <- newIORef Nothing
  position <- newIORef 0
  let begin reply = do
        Contents tag total <- checkAnswer client promised reply
        download <- Download (replyHeaders reply) tag total <$> open total
        writeIORef started (Just download)
        pump download reply
      resume download = do
        done <- readIORef position
        when (done < size download) $ do
          body <- pinned client described (firstHeaders download)
          post client route [("offset", Chars.pack (show done)), ("etag", etag download)] body $ \reply -> do
            _ <- checkAnswer client (Just (Contents (etag download) (size download - done))) reply
            pump download reply
      pump download reply = do
        chunk <- nextChunk reply
        done <- (+ Chars.length chunk) <$> readIORef position
        when (done > size download) (unexpected client "sent more bytes than the file has")
        if Chars.null chunk
          then unless (done == size download) (broken client "it closed before the whole file came")
          else do
            sink download (Progress done (size download)) chunk
            writeIORef position done
            pump download reply
      arrived = traverse (const (readIORef position)) =<< readIORef started
  retrying client arrived $
    maybe (post client route [] (sourceBytes described) begin) resume =<< readIORef started
  where
    route = "/v1/tensors"
    described = source wanted
    promised = case described of
      Planned planned -> Just (Contents (encodeUtf8 (planETag planned)) (planSize planned))
      _ -> Nothing

-- | The request with the seed that the server drew, so that any replica resumes the same file.
pinned :: Client -> Source -> ResponseHeaders -> IO ByteString
pinned client described headers = case (header "Tensorwell-Seed", described) of
  (Just seed, Typed (Object document)) | not (hasSeed document) -> pure (withSeed seed document)
  -- aeson would rewrite 1.0 and -0.0. A plan holds the same request with its numbers as strings.
  (Just seed, Verbatim bytes)
    | not (any hasSeed (decodeStrict' bytes :: Maybe Object)) ->
      withSeed seed . planRequest <$> postForJson client "/v1/plan" bytes
  _ -> pure (sourceBytes described)
  where
    header name = String . decodeLatin1 <$> lookup name headers
    hasSeed = any (/= Null) . KeyMap.lookup "seed"
    withSeed seed = toStrict . encode . KeyMap.insert "seed" seed
