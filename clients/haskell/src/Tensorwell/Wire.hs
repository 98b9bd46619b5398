{-# LANGUAGE LambdaCase #-}
{-# LANGUAGE OverloadedStrings #-}

-- | One HTTP exchange, and the retries around it.
module Tensorwell.Wire (Reply (..), post, postForJson, retrying, decimal, unexpected, broken) where

import Control.Applicative ((<|>))
import Control.Concurrent (threadDelay)
import Control.Exception
import Control.Monad (guard)
import Data.Aeson (FromJSON, decodeStrict', withObject, (.!=), (.:), (.:?))
import Data.Aeson.Types (parseMaybe)
import Data.ByteString (ByteString)
import qualified Data.ByteString.Char8 as Chars
import Data.Char (isDigit)
import Data.Maybe (fromMaybe, isJust)
import Data.Text (Text)
import qualified Data.Text as Text
import Data.Text.Encoding (decodeLatin1)
import Data.Time (defaultTimeLocale, diffUTCTime, getCurrentTime, parseTimeM)
import GHC.IO.Exception (IOErrorType (ResourceVanished), ioe_type)
import qualified Network.HTTP.Client as Http
import Network.HTTP.Types (ResponseHeaders, SimpleQuery, Status (..), renderSimpleQuery, statusIsSuccessful)
import Tensorwell.Config
import Tensorwell.Error
import Tensorwell.Redirect (redirected)
import Tensorwell.Watchdog

-- | A successful answer whose body is still to be read. An empty chunk ends it.
data Reply = Reply {replyStatus :: Int, replyHeaders :: ResponseHeaders, nextChunk :: IO ByteString}

-- | Private to 'retrying', so that nothing that a caller's sink throws is taken for a network fault.
data Failure = Failure RetryRule TensorwellError deriving (Show)

instance Exception Failure

data RetryRule
  = Retry
  | -- | A server that has never answered is more likely a wrong address than a brief outage.
    RetryIfAnswered
  | GiveUp
  deriving (Eq, Show)

-- | Repeat an attempt until it works. The first action tells how many bytes have arrived, once the
-- server has answered at all.
retrying :: Client -> IO (Maybe Int) -> IO a -> IO a
retrying client position attempt = go 0
  where
    go failures = do
      before <- position
      try attempt >>= \case
        Right result -> pure result
        Left (Failure rule cause) -> do
          after <- position
          let count = if sum after > sum before then 1 else failures + 1
              retryable = rule == Retry || (rule == RetryIfAnswered && isJust after)
          if retryable && count <= configRetries (clientConfig client)
            then threadDelay (delay count cause) >> go count
            else throwIO cause
    delay _ (Refused Problem {problemRetryAfter = Just seconds}) = min 60 seconds * 1000000
    delay count _ = min 5000000 (50000 * 2 ^ min 8 count)

-- | One try, with its redirects, for use inside 'retrying'.
post :: Client -> ByteString -> SimpleQuery -> ByteString -> (Reply -> IO a) -> IO a
post client@(Client config base managerFor) route query body use =
  withWatchdog (configTimeout config) $ \watchdog -> do
    let network :: IO b -> IO b
        network action = maybe (throwIO silent) pure =<< watched watchdog (action `catch` translate client)
        send redirects latest = do
          outcome <- bracket (network (Http.responseOpen latest (managerFor latest))) Http.responseClose $ \response -> do
            let status = Http.responseStatus response
                reply = Reply (statusCode status) (Http.responseHeaders response) (network (Http.responseBody response))
            case lookup "Location" (replyHeaders reply) of
              Just location | statusCode status `elem` [307, 308] -> pure (Left location)
              _ -> if statusIsSuccessful status then Right <$> use reply else refused client status reply
          either (follow redirects latest) pure outcome
        follow redirects latest location
          | redirects == (5 :: Int) = unexpected client "redirected more than 5 times"
          | otherwise = either (unexpected client) (send (redirects + 1)) (redirected message latest location)
    send 0 message
  where
    silent = Failure RetryIfAnswered (TimedOut (origin client <> " was silent for longer than the timeout"))
    message =
      base
        { Http.path = Http.path base <> route,
          Http.queryString = renderSimpleQuery True query,
          Http.requestBody = Http.RequestBodyBS body
        }

-- | Ask a route that answers in JSON, with retries.
postForJson :: FromJSON a => Client -> ByteString -> ByteString -> IO a
postForJson client route body = retrying client (pure Nothing) . post client route [] body $ \reply -> do
  json <- readUpTo (512 * 1024 * 1024) reply
  maybe (unexpected client "did not answer as a Tensorwell server does") pure (decodeStrict' json)

readUpTo :: Int -> Reply -> IO ByteString
readUpTo limit reply = go 0 []
  where
    go size chunks = do
      chunk <- if size < limit then nextChunk reply else pure ""
      if Chars.null chunk then pure (Chars.concat (reverse chunks)) else go (size + Chars.length chunk) (chunk : chunks)

refused :: Client -> Status -> Reply -> IO a
refused client status reply = do
  wait <- maybe (pure Nothing) secondsToWait (lookup "Retry-After" (replyHeaders reply))
  problem <- problemFrom client status wait <$> readUpTo (1024 * 1024) reply
  throwIO (Failure (if statusCode status `elem` [429, 502, 503, 504] then Retry else GiveUp) (Refused problem))

-- | A @Retry-After@ is a number of seconds or a date.
secondsToWait :: ByteString -> IO (Maybe Int)
secondsToWait text = do
  now <- getCurrentTime
  let date = parseTimeM True defaultTimeLocale "%a, %d %b %Y %T GMT" (Chars.unpack text)
  pure (decimal text <|> fmap (max 0 . ceiling . (`diffUTCTime` now)) date)

problemFrom :: Client -> Status -> Maybe Int -> ByteString -> Problem
problemFrom client (Status status phrase) wait body =
  fromMaybe foreignProblem (parseMaybe ownProblem =<< decodeStrict' body)
  where
    foreignProblem = Problem status Nothing (origin client <> " answered " <> decodeLatin1 phrase) [] Nothing wait
    ownProblem = withObject "problem" $ \o -> do
      code <- errorCodeNamed <$> o .: "code"
      faults <- traverse fault =<< o .:? "errors" .!= []
      Problem status (Just code) <$> o .: "detail" <*> pure faults <*> o .:? "request_id" <*> pure wait
    fault = withObject "fault" $ \o -> Fault <$> o .: "pointer" <*> o .: "detail"

-- | Turn a network exception into a 'Failure'. http-client wraps only some socket and TLS exceptions.
translate :: Client -> SomeException -> IO a
translate client exception = case (fromException exception, fromException exception) of
  (Just (SomeAsyncException _), _) -> throwIO exception
  (_, Just (Http.HttpExceptionRequest _ content)) -> case content of
    Http.ConnectionFailure cause -> failed RetryIfAnswered (displayException cause)
    Http.InternalException cause -> lower cause
    Http.NoResponseDataReceived -> failed Retry "it closed with no answer"
    Http.IncompleteHeaders -> failed Retry "it closed within the headers"
    Http.ResponseBodyTooShort _ _ -> failed Retry "it closed before the whole answer came"
    _ -> failed RetryIfAnswered (take 200 (show content))
  _ -> lower exception
  where
    lower cause
      | fmap ioe_type (fromException cause) == Just ResourceVanished = failed Retry (displayException cause)
      | otherwise = failed RetryIfAnswered (displayException cause)
    failed rule = throwIO . Failure rule . connectionFailed client . Text.pack

-- | Fail in a way that is tried again.
broken :: Client -> Text -> IO a
broken client = throwIO . Failure Retry . connectionFailed client

connectionFailed :: Client -> Text -> TensorwellError
connectionFailed client why = ConnectionFailed ("the connection to " <> origin client <> " failed: " <> why)

-- | Fail for good, saying what the server did.
unexpected :: Client -> Text -> IO a
unexpected client what = throwIO (UnexpectedResponse (origin client <> " " <> what))

origin :: Client -> Text
origin Client {clientBase = base} = decodeLatin1 (Http.host base) <> ":" <> shown (Http.port base)

-- | Parse up to 18 digits, which cannot overflow an 'Int'.
decimal :: ByteString -> Maybe Int
decimal text = do
  let digits = Chars.strip text
  guard (Chars.all isDigit digits && Chars.length digits <= 18)
  fst <$> Chars.readInt digits
