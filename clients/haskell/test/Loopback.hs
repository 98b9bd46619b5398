{-# LANGUAGE OverloadedStrings #-}

-- | A proxy in front of the real server, which injects a scripted list of faults.
module Loopback (Step (..), Proxy (..), withProxy, answer, emptyFile) where

import Control.Concurrent.Async (race_, withAsync)
import Control.Exception (IOException, bracket, finally, handle)
import Control.Monad (unless, when)
import Data.ByteString (ByteString)
import qualified Data.ByteString.Char8 as Chars
import Data.IORef
import Data.List (stripPrefix)
import Expectations (serverUrl)
import Network.Socket
import Network.Socket.ByteString (recv, sendAll)

-- | What happens to one connection. Those past the script's end pass through.
data Step
  = Pass
  | -- | Close after this many bytes of the answer.
    Cut Int
  | -- | Go silent after this many, until the client leaves.
    Stall Int
  | -- | Send these bytes in the server's place.
    Say ByteString

data Proxy = Proxy
  { -- | The URL has a path prefix, which the proxy removes.
    proxyUrl :: String,
    -- | The first request on each connection, in order.
    proxyRequests :: IO [ByteString]
  }

-- | A whole HTTP response.
answer :: ByteString -> [ByteString] -> ByteString -> Step
answer status headers body =
  Say (Chars.intercalate "\r\n" (["HTTP/1.1 " <> status, "Connection: close", size] <> headers <> ["", body]))
  where
    size = "Content-Length: " <> Chars.pack (show (Chars.length body))

withProxy :: [Step] -> (Proxy -> IO a) -> IO a
withProxy script use = bracket (socket AF_INET Stream defaultProtocol) close $ \listener -> do
  upstream <- serverAddress
  bind listener (SockAddrInet 0 (tupleToHostAddress (127, 0, 0, 1)))
  listen listener 8
  port <- socketPort listener
  seen <- newIORef []
  let serve [] = serve [Pass]
      serve (step : rest) = do
        (client, _) <- accept listener
        withAsync (ignoringHangUps (play upstream seen step client) `finally` close client) (const (serve rest))
  withAsync (serve script) $ \_ ->
    use (Proxy ("http://127.0.0.1:" <> show port <> "/prefix/") (reverse <$> readIORef seen))

ignoringHangUps :: IO () -> IO ()
ignoringHangUps = handle ignore
  where
    ignore :: IOException -> IO ()
    ignore _ = pure ()

serverAddress :: IO AddrInfo
serverAddress = do
  url <- serverUrl
  (host, port) <- maybe (fail "the proxy needs an http:// server") (pure . break (== ':')) (stripPrefix "http://" url)
  address : _ <- getAddrInfo (Just defaultHints {addrSocketType = Stream}) (Just host) (Just (takeWhile (/= '/') (drop 1 port)))
  pure address

play :: AddrInfo -> IORef [ByteString] -> Step -> Socket -> IO ()
play upstream seen step client = do
  opening <- recv client 65536
  atomicModifyIORef' seen (\requests -> (opening : requests, ()))
  case step of
    Say bytes -> sendAll client bytes >> shutdown client ShutdownSend >> drain
    Pass -> relay opening maxBound
    Cut count -> relay opening count
    Stall count -> relay opening count >> drain
  where
    drain = recv client 65536 >>= \bytes -> unless (Chars.null bytes) drain
    relay opening limit = bracket (openSocket upstream) close $ \server -> do
      connect server (addrAddress upstream)
      race_ (forward server opening) (backward server limit)
    forward server bytes = unless (Chars.null bytes) $ do
      sendAll server (maybe bytes ("POST " <>) (Chars.stripPrefix "POST /prefix" bytes))
      forward server =<< recv client 65536
    backward server limit = when (limit > 0) $ do
      bytes <- recv server (min limit 65536)
      unless (Chars.null bytes) (sendAll client bytes >> backward server (limit - Chars.length bytes))

-- | The shortest safetensors file.
emptyFile :: ByteString
emptyFile = "\2\0\0\0\0\0\0\0{}"
