{-# LANGUAGE OverloadedStrings #-}

module FaultSpec (spec) where

import Control.Concurrent (threadDelay)
import Control.Exception (throwIO, try)
import Data.ByteString (ByteString)
import qualified Data.ByteString.Char8 as Chars
import Data.Foldable (for_)
import qualified Data.Map.Strict as Map
import qualified Data.Text as Text
import Expectations
import Loopback
import qualified Network.HTTP.Client as Http
import System.Directory (listDirectory)
import System.FilePath ((</>))
import qualified Tensorwell as T
import Test.Hspec

-- | A client behind the script, and the requests that the proxy has seen.
through :: T.Config -> [Step] -> (T.Client -> IO [ByteString] -> IO a) -> IO a
through config script use = withProxy script $ \proxy -> do
  client <- T.newClient config {T.configUrl = proxyUrl proxy}
  use client (proxyRequests proxy)

unseeded, seeded :: T.Request
unseeded = T.request [T.tensor "x" (T.rand [100000])]
seeded = unseeded {T.requestSeed = Just 1}

-- | The tensors are those that the server gives, with no proxy, for the seed that they record.
isWholeFileOf :: T.Tensors -> T.Request -> Expectation
isWholeFileOf tensors wanted = do
  direct <- T.connect =<< serverUrl
  let seed = read . Text.unpack <$> Map.lookup "tensorwell.seed" (T.metadata tensors)
  T.fetch direct wanted {T.requestSeed = seed, T.requestDevice = T.Cpu} `shouldReturn` tensors

spec :: Spec
spec = do
  describe "resuming" resuming
  describe "answers" answers
  describe "what is sent" sent

resuming :: Spec
resuming = do
  for_ [("a seed", seeded), ("a drawn seed", onCpu), ("a drawn portable seed", onCpu {T.requestRng = T.Portable})] $
    \(what, wanted) -> it ("goes on through two cuts with " <> what) . through T.defaultConfig [Cut 100001, Cut 50003] $
      \client requests -> do
        T.fetch client wanted >>= (`isWholeFileOf` wanted)
        map (Chars.isInfixOf "?offset=") <$> requests `shouldReturn` [False, True, True]
  it "keeps the drawn seed and the numbers of JSON text" . through T.defaultConfig [Cut 100001] $ \client _ -> do
    tensors <-
      T.fetch client . T.RawJson $
        "{\"seed\":null,\"device\":\"cpu\",\"tensors\":[{\"name\":\"x\",\"op\":\"rand\",\"shape\":[100000]},"
          <> "{\"name\":\"y\",\"op\":\"values\",\"values\":[-0.0,1.0]}]}"
    tensors `isWholeFileOf` T.request (T.requestTensors unseeded <> [T.tensor "y" (T.values [-0.0, 1.0])])
  it "starts again after a cut before the body" . through T.defaultConfig [Cut 0, Cut 30] $ \client _ ->
    T.fetch client seeded >>= (`isWholeFileOf` seeded)
  it "counts only failures with no progress between them" . through (retries 1) (replicate 4 (Cut 50000)) $ \client _ ->
    T.fetch client seeded >>= (`isWholeFileOf` seeded)
  it "goes on after a stall" . through (timeout 2) [Stall 100001] $ \client requests -> do
    T.fetch client seeded >>= (`isWholeFileOf` seeded)
    map (Chars.isInfixOf "?offset=") <$> requests `shouldReturn` [False, True]
  it "gives up on a server that never answers" . through (timeout 0.1) [Stall 0] $ \client _ ->
    T.fetch client seeded `throwsError` ("TimedOut", "silent")
  it "does not count the sink's time as a stall" . through (timeout 1) {T.configRetries = 0} [tiny] $ \client requests -> do
    T.stream client seeded (const (threadDelay 1200000))
    length <$> requests `shouldReturn` 1
  it "keeps the old file, and nothing else, when the retries run out" . through (retries 2) (Cut 100001 : replicate 2 (Cut 0)) $
    \client requests -> withFolder $ \folder -> do
      writeFile (folder </> "a") "old"
      T.save client seeded (folder </> "a") `throwsError` ("ConnectionFailed", "127.0.0.1")
      length <$> requests `shouldReturn` 3
      listDirectory folder `shouldReturn` ["a"]
      readFile (folder </> "a") `shouldReturn` "old"
  it "never mixes two files" . through T.defaultConfig [Cut 100001, tiny] $ \client _ ->
    T.fetch client seeded `refusedWith` (409, Just T.FileChanged)
  it "notices an ignored offset" . through T.defaultConfig [Say "HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\nETag: W/\"e\"\r\nContent-Length: 10\r\n\r\n\2", tiny] $
    \client _ -> downloaded client seeded `throwsError` ("UnexpectedResponse", "ignored the offset")
  it "passes on what the sink throws, without a retry" . through T.defaultConfig [] $ \client requests -> do
    T.stream client seeded (const (throwIO (T.ConnectionFailed "mine"))) `throwsError` ("ConnectionFailed", "mine")
    length <$> requests `shouldReturn` 1
  where
    onCpu = unseeded {T.requestDevice = T.Cpu}
    timeout seconds = T.defaultConfig {T.configTimeout = Just seconds}
    tiny = answer "200 OK" fileHeaders emptyFile

fileHeaders :: [ByteString]
fileHeaders = ["Content-Type: application/octet-stream", "ETag: \"e\""]

retries :: Int -> T.Config
retries count = T.defaultConfig {T.configRetries = count}

answers :: Spec
answers = do
  it "asks a busy server again, for a file or a plan" $ do
    through T.defaultConfig [busy 0, busy 0] $ \client _ -> T.fetch client seeded >>= (`isWholeFileOf` seeded)
    through T.defaultConfig [busy 0] $ \client _ -> map T.plannedName . T.planTensors <$> T.plan client seeded `shouldReturn` ["x"]
  it "gives the last refusal, with its Retry-After" . through (retries 1) [busy 0, busy 7] $ \client _ -> do
    Left (T.Refused problem) <- try (T.fetch client seeded)
    (T.problemCode problem, T.problemRetryAfter problem) `shouldBe` (Just T.Busy, Just 7)
  it "keeps a code that it does not know" . answering "418 Teapot" [] "{\"code\":\"tea\",\"detail\":\"no\",\"new\":1}" $ \client ->
    T.fetch client seeded `refusedWith` (418, Just (T.OtherCode "tea"))
  it "gives the status of a proxy's error page" . answering "403 Forbidden" [] "<html>" $ \client ->
    T.fetch client seeded `refusedWith` (403, Nothing)
  it "takes a date for a Retry-After" . through (retries 0) [answer "429 Slow" ["Retry-After: Sun, 06 Nov 1994 08:49:37 GMT"] ""] $
    \client _ -> do
      Left (T.Refused problem) <- try (T.plan client seeded)
      T.problemRetryAfter problem `shouldBe` Just 0
  for_ suspect $ \(header, phrase) -> it ("refuses a file with " <> show header) . answering "200 OK" (header : fileHeaders) "ab" $
    \client -> downloaded client seeded `throwsError` ("UnexpectedResponse", phrase)
  it "refuses a file of another size than its plan's" . through T.defaultConfig [answer "200 OK" [] laterPlan, answer "200 OK" fileHeaders "ab"] $
    \client _ -> (downloaded client =<< T.plan client seeded) `throwsError` ("UnexpectedResponse", "2 bytes where 1")
  it "does not follow a redirect that would drop the body" . answering "302 Found" ["Location: /prefix/v1/tensors"] "" $ \client ->
    T.fetch client seeded `refusedWith` (302, Nothing)
  it "follows five redirects, and not six" $ do
    let moves count = replicate count (answer "308 Moved" ["Location: plan"] "")
    through T.defaultConfig (moves 5) $ \client _ -> length . T.planTensors <$> T.plan client seeded `shouldReturn` 1
    through T.defaultConfig (moves 6) $ \client _ -> T.plan client seeded `throwsError` ("UnexpectedResponse", "more than 5")
  it "does not follow a redirect from https to http" $ do
    -- This manager sends https requests without TLS, so that the proxy can answer them.
    let usual = Http.defaultManagerSettings
    manager <- Http.newManager usual {Http.managerTlsConnection = Http.managerRawConnection usual}
    direct <- serverUrl
    withProxy [answer "307 Moved" ["Location: " <> Chars.pack direct <> "/v1/plan"] ""] $ \proxy -> do
      client <- T.newClient T.defaultConfig {T.configUrl = "https" <> drop 4 (proxyUrl proxy), T.configManager = Just manager}
      T.plan client seeded `throwsError` ("UnexpectedResponse", "from https to http")
  it "reads a plan from a later release" . answering "200 OK" [] laterPlan $ \client ->
    map T.plannedDType . T.planTensors <$> T.plan client seeded `shouldReturn` [Left "float4"]
  it "takes a web page for neither a file nor a plan" $ do
    answering "200 OK" [] "<html>" $ \client -> downloaded client seeded `throwsError` ("UnexpectedResponse", "Content-Type")
    answering "200 OK" [] "<html>" $ \client -> T.plan client seeded `throwsError` ("UnexpectedResponse", "Tensorwell server")
  it "names an address where nothing listens" $ do
    client <- T.connect =<< withProxy [] (pure . proxyUrl)
    T.fetch client seeded `throwsError` ("ConnectionFailed", "127.0.0.1")
  where
    answering status headers body use = through T.defaultConfig [answer status headers body] (const . use)
    busy seconds = answer "503 Busy" ["Retry-After: " <> Chars.pack (show (seconds :: Int))] "{\"code\":\"busy\",\"detail\":\"later\"}"
    suspect =
      [ ("Content-Range: bytes 0-1/9", "range"),
        ("Content-Length: 1", "length"),
        ("Transfer-Encoding: gzip, chunked", "length"),
        ("ETag: \"f\"", "ETag")
      ]
    laterPlan =
      "{\"request\":{},\"size\":1,\"etag\":\"e\",\"new\":1,\"tensors\":"
        <> "[{\"name\":\"x\",\"dtype\":\"float4\",\"shape\":[],\"offset\":0,\"length\":1,\"new\":1}]}"

sent :: Spec
sent = do
  it "puts the prefix and the key on every try" . through T.defaultConfig {T.configApiKey = Just " k3y\n"} [Cut 100001] $
    \client requests -> do
      _ <- T.fetch client seeded
      let proper text = "POST /prefix/v1/tensors" `Chars.isPrefixOf` text && "\nAuthorization: Bearer k3y\r" `Chars.isInfixOf` text
      map proper <$> requests `shouldReturn` [True, True]
  it "sends no key unless it has one" . through T.defaultConfig [] $ \client requests -> do
    _ <- T.plan client seeded
    map (Chars.isInfixOf "Authorization") <$> requests `shouldReturn` [False]
  it "opens an https URL with a TLS handshake" . withProxy [answer "200 OK" [] ""] $ \proxy -> do
    client <- T.connect ("https" <> drop 4 (proxyUrl proxy))
    T.fetch client seeded `throwsError` ("ConnectionFailed", "127.0.0.1")
    map (Chars.take 2) <$> proxyRequests proxy `shouldReturn` ["\x16\x03"]
  it "takes up TLS when it is redirected to https" . withProxy [answer "200 OK" [] ""] $ \secure ->
    through T.defaultConfig [answer "308 Moved" ["Location: https" <> Chars.pack (drop 4 (proxyUrl secure))] ""] $ \client _ -> do
      T.fetch client seeded `throwsError` ("ConnectionFailed", "127.0.0.1")
      map (Chars.take 2) <$> proxyRequests secure `shouldReturn` ["\x16\x03"]
  it "asks for nothing when the file cannot be written" . through T.defaultConfig [] $ \client requests -> withFolder $ \folder -> do
    for_ [folder, folder </> "missing" </> "a"] $ \path -> T.save client seeded path `shouldThrow` anyIOException
    requests `shouldReturn` []
