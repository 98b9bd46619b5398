{-# LANGUAGE LambdaCase #-}
{-# LANGUAGE OverloadedStrings #-}

-- | Lets the conformance suite and the benchmark drive the client. Not part of the library.
module Main (main) where

import Control.Exception (displayException, handle)
import Control.Monad (unless)
import Data.Aeson
import qualified Data.Aeson.Key as Key
import qualified Data.Aeson.KeyMap as KeyMap
import Data.Aeson.Types (Parser, explicitParseFieldMaybe, parseEither)
import qualified Data.ByteString.Char8 as Chars
import qualified Data.ByteString.Lazy.Char8 as Lazy
import qualified Data.Text as Text
import Data.Text.Encoding (encodeUtf8)
import Literals (integer)
import OpenSSLManager (newOpenSSLManager)
import Reencode (reencoded)
import Resolved (resolvedRequest)
import Rewrite (rebuilt)
import Signatures (described, promotion)
import System.Environment (getArgs, lookupEnv)
import System.Exit (die)
import System.IO
import qualified Tensorwell as T
import qualified Tensorwell.Signature as S
import Tensorwell.Write (writeTensors)

main :: IO ()
main = handle (\failure -> die (displayException (failure :: T.TensorwellError))) $ do
  mapM_ (`hSetBinaryMode` True) [stdin, stdout]
  hSetEncoding stderr utf8
  getArgs >>= \case
    ["conformance", url] -> conformance =<< connect url
    ["download", url, file, out] -> do
      client <- connect url
      wanted <- parsed resolvedRequest =<< Chars.readFile file
      case out of
        "-" -> T.stream client wanted Chars.putStr >> hFlush stdout
        "null" -> T.stream client wanted (const (pure ()))
        path -> T.save client wanted path
    ["rewrite", from, to] -> do
      file <- T.load from
      writeTensors to (T.metadata file) =<< T.orThrow (traverse rebuilt (T.allTensors file))
    _ -> die "usage: driver conformance URL | driver download URL REQUEST_FILE OUT | driver rewrite IN OUT"

-- | @DRIVER_TLS=openssl@ selects the example's OpenSSL manager.
connect :: String -> IO T.Client
connect url = do
  key <- lookupEnv "TENSORWELL_API_KEY"
  tls <- lookupEnv "DRIVER_TLS"
  manager <- if tls == Just "openssl" then Just <$> newOpenSSLManager else pure Nothing
  T.newClient T.defaultConfig {T.configUrl = url, T.configApiKey = Text.pack <$> key, T.configManager = manager}

conformance :: T.Client -> IO ()
conformance client = do
  ended <- isEOF
  unless ended $ do
    work <- parsed (question client) =<< Chars.hGetLine stdin
    answer <- handle (pure . refusal) work
    Lazy.putStrLn (encode answer) >> hFlush stdout
    conformance client

-- | From a line to the action that answers it.
question :: T.Client -> Value -> Parser (IO Value)
question client = withObject "case" $ \o -> case KeyMap.keys o of
  keys
    | "promotion" `elem` keys -> pure (pure promotion)
    | "file" `elem` keys -> do
      path <- o .: "file"
      withSignature (fmap described . S.checkFile client path) <$> o .: "signature"
    | "dims" `elem` keys -> do
      dims <- o .: "dims"
      seed <- explicitParseFieldMaybe integer o "seed"
      withSignature (\wanted -> fetched client =<< S.sample client wanted dims seed) <$> o .: "signature"
    | "body" `elem` keys -> fetched client . T.RawJson . encodeUtf8 <$> o .: "body"
    | otherwise -> fetched client <$> (resolvedRequest =<< o .: "request")

withSignature :: (S.Signature -> IO Value) -> Text.Text -> IO Value
withSignature use = either (\why -> pure (object ["invalid" .= displayException why])) use . S.decodeSignature . encodeUtf8

fetched :: T.IsRequest r => T.Client -> r -> IO Value
fetched client wanted = contents =<< T.fetch client wanted

contents :: T.Tensors -> IO Value
contents tensors = do
  entries <- T.orThrow (traverse entry (T.allTensors tensors))
  pure (object ["tensors" .= object entries])
  where
    entry t = do
      hex <- reencoded t
      let fields = ["dtype" .= T.dtypeName (T.tensorDType t), "shape" .= T.tensorShape t, "hex" .= hex]
      pure (Key.fromText (T.tensorName t), object fields)

refusal :: T.TensorwellError -> Value
refusal (T.Refused problem) =
  object ["status" .= T.problemStatus problem, "code" .= fmap T.errorCodeName (T.problemCode problem)]
refusal other = object ["error" .= displayException other]

parsed :: (Value -> Parser a) -> Chars.ByteString -> IO a
parsed parser bytes = either die pure (parseEither parser =<< eitherDecodeStrict bytes)
