{-# LANGUAGE OverloadedStrings #-}
{-# LANGUAGE RecordWildCards #-}

-- | Settings, and the client that they make.
module Tensorwell.Config (Config (..), defaultConfig, Client (..), newClient, connect) where

import Control.Exception (throwIO)
import Control.Monad (unless, when)
import qualified Data.ByteString.Char8 as Chars
import Data.Text (Text)
import qualified Data.Text as Text
import Data.Text.Encoding (encodeUtf8)
import qualified Network.HTTP.Client as Http
import Network.HTTP.Client.TLS (newTlsManager)
import Tensorwell.Error (TensorwellError (InvalidConfig), quoted)

-- | Start from 'defaultConfig'. There is no 'Show', which would put the key in logs.
data Config = Config
  { -- | @http@ or @https@, with a path prefix if the server has one. Default @http:\/\/127.0.0.1:8000@.
    configUrl :: String,
    -- | Sent as a bearer token, and only to the scheme, host and port of 'configUrl'.
    configApiKey :: Maybe Text,
    -- | Seconds to wait for an answer, or for more of one. A download may take any time. Default 60.
    configTimeout :: Maybe Double,
    -- | How many failures in a row are retried. Any progress resets the count. Default 30.
    configRetries :: Int,
    -- | The largest file that 'Tensorwell.fetch' holds in memory. Default 4 GiB.
    configMaxBytes :: Int,
    -- | Your own manager, for a private certificate authority or a shared pool. http-client's
    -- default of 8 KiB a read is slow on a fast link: see 'Http.rawConnectionModifySocketSize'.
    configManager :: Maybe Http.Manager
  }

-- | A server on this machine, with no key.
defaultConfig :: Config
defaultConfig =
  Config
    { configUrl = "http://127.0.0.1:8000",
      configApiKey = Nothing,
      configTimeout = Just 60,
      configRetries = 30,
      configMaxBytes = 4 * 1024 * 1024 * 1024,
      configManager = Nothing
    }

-- | A pool of connections to one server. Threads may share it, and it needs no closing.
data Client = Client {clientConfig :: Config, clientBase :: Http.Request, clientManagerFor :: Http.Request -> Http.Manager}

-- | A client for this URL, with the other settings at their defaults.
connect :: String -> IO Client
connect url = newClient defaultConfig {configUrl = url}

-- | Check the settings. Nothing is sent yet.
newClient :: Config -> IO Client
newClient config@Config {..} = do
  base <- case Http.parseRequest configUrl of
    Just parsed | isPlain parsed -> pure parsed
    _ -> invalid (urlForm <> ", unlike " <> quoted (Text.pack configUrl))
  unless (Text.all (\char -> ' ' <= char && char <= '~') key) $ invalid "an API key is printable ASCII"
  unless (all (> 0) configTimeout) $ invalid "configTimeout must be more than 0 seconds, or Nothing"
  when (configRetries < 0) $ invalid "configRetries cannot be negative"
  when (configMaxBytes < 0) $ invalid "configMaxBytes cannot be negative"
  secure <- maybe newTlsManager pure configManager
  plain <- maybe (if Http.secure base then pure secure else plainManager) pure configManager
  -- An http server may redirect to https.
  pure (Client config (prepared base) (\message -> if Http.secure message then secure else plain))
  where
    invalid :: Text -> IO a
    invalid = throwIO . InvalidConfig
    urlForm = "the server's URL must look like http://host:8000 or https://host/prefix"
    key = maybe "" Text.strip configApiKey
    isPlain parsed =
      not (Chars.null (Http.host parsed)) && Chars.null (Http.queryString parsed) && Http.port parsed `elem` [1 .. 65535]
    headers =
      [("User-Agent", "tensorwell-haskell"), ("Accept-Encoding", "identity"), ("Content-Type", "application/json")]
        <> [("Authorization", "Bearer " <> encodeUtf8 key) | not (Text.null key)]
    prepared base =
      base
        { Http.method = "POST",
          Http.path = fst (Chars.spanEnd (== '/') (Http.path base)),
          Http.requestHeaders = headers <> filter ((`notElem` map fst headers) . fst) (Http.requestHeaders base),
          -- "Tensorwell.Redirect" follows redirects instead.
          Http.redirectCount = 0,
          -- The watchdog covers the body as well as the headers.
          Http.responseTimeout = Http.responseTimeoutNone
        }

-- | Reads are large enough to make few system calls, and small enough to stay in the CPU's cache.
plainManager :: IO Http.Manager
plainManager =
  Http.newManager
    Http.defaultManagerSettings
      { Http.managerRawConnection = ($ 256 * 1024) <$> Http.rawConnectionModifySocketSize (const (pure ()))
      }
