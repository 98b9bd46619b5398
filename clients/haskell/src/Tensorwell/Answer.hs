{-# LANGUAGE OverloadedStrings #-}

-- | The checks that an answer must pass before any of its body is used.
module Tensorwell.Answer (Contents (..), checkAnswer, lengthCheck) where

import Control.Exception (throwIO)
import Control.Monad (forM_, unless, when)
import Data.Aeson (Object, decodeStrict', withObject, (.:))
import qualified Data.Aeson.KeyMap as KeyMap
import Data.Aeson.Types (parseMaybe)
import Data.ByteString (ByteString)
import qualified Data.ByteString as Bytes
import qualified Data.ByteString.Char8 as Chars
import Data.Char (toLower)
import Data.IORef (newIORef, readIORef, writeIORef)
import Data.List (nub)
import Data.Maybe (fromMaybe)
import Data.Text (Text)
import Data.Text.Encoding (decodeLatin1)
import Tensorwell.Config (Client)
import Tensorwell.Error
import Tensorwell.Header (headerLength)
import Tensorwell.Wire (Reply (..), decimal, unexpected)

-- | The bytes of one file, from some offset to its end.
data Contents = Contents
  { -- | The file's ETag, without quotes.
    contentsETag :: ByteString,
    contentsLength :: Int
  }

-- | Check an answer's headers, and return its ETag and length. They must equal the expected ones,
-- if those are known. This client resumes with @offset@ and never sends a @Range@, so it refuses a 206.
checkAnswer :: Client -> Maybe Contents -> Reply -> IO Contents
checkAnswer client expected reply = do
  when (replyStatus reply /= 200) $
    refuse ("answered with status " <> shown (replyStatus reply) <> " in place of the file")
  unless (map mediaType (header "Content-Type") == ["application/octet-stream"]) $
    refuse ("sent Content-Type " <> cited "Content-Type" <> " in place of the file")
  unless (all ((== "identity") . Chars.map toLower) (header "Content-Encoding")) $
    refuse ("compressed the file as " <> cited "Content-Encoding" <> ", unasked")
  unless (null (header "Content-Range")) $
    refuse ("sent the range " <> cited "Content-Range" <> ", unasked")
  -- A Transfer-Encoding overrides the length, so an answer that has one is refused.
  found <- case (map unquoted (header "ETag"), map decimal (header "Content-Length"), header "Transfer-Encoding") of
    ([tag], [Just count], []) | count > 0, not (Chars.null tag) -> pure (Contents tag count)
    _ -> refuse "sent a file without its ETag or length"
  forM_ expected $ \(Contents tag count) -> do
    when (contentsETag found /= tag) (throwIO fileChanged)
    when (contentsLength found /= count) . refuse $
      "announced " <> shown (contentsLength found) <> " bytes where " <> shown count <> " were due: "
        <> "a proxy changed the file, or ignored the offset of a resumed download"
  pure found
  where
    refuse :: Text -> IO a
    refuse = unexpected client
    header name = nub [Chars.strip value | (key, value) <- replyHeaders reply, key == name]
    cited = quoted . decodeLatin1 . Chars.intercalate ", " . header
    mediaType = Chars.map toLower . Chars.strip . Chars.takeWhile (/= ';')
    unquoted tag = Chars.filter (/= '"') (fromMaybe tag (Chars.stripPrefix "W/" tag))

-- | Make a sink that checks the announced size against the file's own header. Without a plan, nothing
-- else shows that a proxy truncated the file and changed @Content-Length@ to match.
lengthCheck :: Client -> Int -> IO (ByteString -> IO ())
lengthCheck client size = do
  held <- newIORef (Just (min 8 size, []))
  let gather chunk (missing, earlier)
        | Bytes.length chunk < missing = writeIORef held (Just (missing - Bytes.length chunk, chunk : earlier))
        | otherwise = do
          let (opening, rest) = Bytes.splitAt 8 (Bytes.concat (reverse (chunk : earlier)))
          case headerLength size opening of
            Right count
              | Bytes.length rest < count -> writeIORef held (Just (count - Bytes.length rest, [rest, opening]))
              | dataLength (Bytes.take count rest) == Just (size - 8 - count) -> writeIORef held Nothing
            _ -> unexpected client ("sent " <> shown size <> " bytes, which are not the whole file")
  pure $ \chunk -> mapM_ (gather chunk) =<< readIORef held

-- | The length of a file's data. Only the offsets are read, so that an unknown dtype is no error.
dataLength :: ByteString -> Maybe Int
dataLength json = do
  entries <- map snd . KeyMap.toList . KeyMap.delete "__metadata__" <$> (decodeStrict' json :: Maybe Object)
  maximum . (0 :) . concat <$> traverse (parseMaybe (withObject "entry" (.: "data_offsets"))) entries

-- | The same error as the server's own 409, so that callers have one case to handle.
fileChanged :: TensorwellError
fileChanged = Refused (Problem 409 (Just FileChanged) "the server now makes other bytes; start again" [] Nothing Nothing)
