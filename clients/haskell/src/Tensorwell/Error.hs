{-# LANGUAGE LambdaCase #-}
{-# LANGUAGE OverloadedStrings #-}

-- | Everything that can go wrong, as one type.
module Tensorwell.Error where

import Control.Exception (Exception (..), throwIO)
import Data.List (find)
import Data.Maybe (fromMaybe)
import Data.Text (Text)
import qualified Data.Text as Text

-- | Thrown by the functions in 'IO', and returned by the pure ones. 'displayException' gives a
-- sentence for people. Trouble with a local file stays an 'IOError', and what your own callback
-- throws passes through untouched.
data TensorwellError
  = -- | The server, or a proxy before it, answered with an error.
    Refused Problem
  | -- | The connection could not be made, or broke more often than the retries allow.
    ConnectionFailed Text
  | -- | The server was silent for longer than the timeout.
    TimedOut Text
  | -- | Whatever answered is not behaving as a Tensorwell server.
    UnexpectedResponse Text
  | -- | The file is too large to fetch into memory. The fields are its size and the limit.
    OverMemoryCap Int Int
  | -- | Not a whole, valid safetensors file, or tensors that would not make one. Also a signature
    -- file that cannot be read.
    MalformedFile Text
  | -- | No tensor has this name.
    NoSuchTensor Text
  | -- | The tensor cannot be read or made as that element type.
    WrongDType Text
  | -- | The tensor has another number of dimensions.
    WrongRank Text
  | -- | A setting cannot be used.
    InvalidConfig Text
  deriving (Eq, Show)

instance Exception TensorwellError where
  displayException =
    Text.unpack . \case
      Refused problem -> problemDetail problem <> " (HTTP " <> shown (problemStatus problem) <> ")"
      ConnectionFailed why -> why
      TimedOut why -> why
      UnexpectedResponse why -> why
      OverMemoryCap size cap ->
        "the file has " <> shown size <> " bytes, past configMaxBytes of " <> shown cap <> "; raise that, or use save"
      MalformedFile why -> why
      NoSuchTensor name -> "the file has no tensor named " <> quoted name
      WrongDType why -> why
      WrongRank why -> why
      InvalidConfig why -> why

-- | A refusal, as the server described it.
data Problem = Problem
  { problemStatus :: Int,
    -- | 'Nothing' if the answer was not the server's own, such as a proxy's error page.
    problemCode :: Maybe ErrorCode,
    -- | The cause and the remedy.
    problemDetail :: Text,
    problemFaults :: [Fault],
    -- | The request's id in the server's log.
    problemRequestId :: Maybe Text,
    -- | How many seconds the server asked the client to wait.
    problemRetryAfter :: Maybe Int
  }
  deriving (Eq, Show)

-- | One thing wrong in a request, at a JSON pointer such as @\/tensors\/0\/shape@.
data Fault = Fault {faultPointer :: Text, faultDetail :: Text}
  deriving (Eq, Show)

-- | The server's stable name for a kind of refusal.
data ErrorCode
  = MalformedJson
  | Unauthorized
  | Forbidden
  | NotFound
  | MethodNotAllowed
  | RequestTimeout
  | FileChanged
  | PreconditionFailed
  | RangeNotSatisfiable
  | TooLarge
  | InvalidRequest
  | DeviceUnavailable
  | Internal
  | Busy
  | -- | A code that this library does not know. Use the HTTP status instead.
    OtherCode Text
  deriving (Eq, Show)

-- | The code as the server spells it.
errorCodeName :: ErrorCode -> Text
errorCodeName (OtherCode name) = name
errorCodeName code = maybe (shown code) fst (find ((== code) . snd) knownCodes)

errorCodeNamed :: Text -> ErrorCode
errorCodeNamed name = fromMaybe (OtherCode name) (lookup name knownCodes)

knownCodes :: [(Text, ErrorCode)]
knownCodes =
  [ ("malformed_json", MalformedJson),
    ("unauthorized", Unauthorized),
    ("forbidden", Forbidden),
    ("not_found", NotFound),
    ("method_not_allowed", MethodNotAllowed),
    ("request_timeout", RequestTimeout),
    ("file_changed", FileChanged),
    ("precondition_failed", PreconditionFailed),
    ("range_not_satisfiable", RangeNotSatisfiable),
    ("too_large", TooLarge),
    ("invalid_request", InvalidRequest),
    ("device_unavailable", DeviceUnavailable),
    ("internal", Internal),
    ("busy", Busy)
  ]

-- | Bring a pure accessor into 'IO', throwing its error.
orThrow :: Either TensorwellError a -> IO a
orThrow = either throwIO pure

shown :: Show a => a -> Text
shown = Text.pack . show

-- | Quote a name for a message. It is shortened, because a file may hold a name of any length.
quoted :: Text -> Text
quoted name = "\"" <> Text.take 80 name <> (if Text.length name > 80 then "...\"" else "\"")
