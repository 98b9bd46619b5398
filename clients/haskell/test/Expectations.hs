-- | Assertions and fixtures that the specs share.
module Expectations (serverUrl, failsWith, throwsError, refusedWith, withFolder, downloaded) where

import Control.Exception (bracket, displayException)
import Data.ByteString (ByteString)
import qualified Data.ByteString as Bytes
import Data.IORef (modifyIORef, newIORef, readIORef)
import Data.List (isInfixOf, isPrefixOf)
import System.Directory
import System.Environment (lookupEnv)
import System.IO (hClose, openTempFile)
import qualified Tensorwell as T
import Test.Hspec

serverUrl :: IO String
serverUrl = maybe (fail missing) pure =<< lookupEnv "TENSORWELL_TEST_URL"
  where
    missing = "set TENSORWELL_TEST_URL to a running server, or use `python -m tools.with_server make -C clients/haskell test`"

-- | The error's constructor, and some words of its message.
type Expected = (String, String)

matches :: Expected -> T.TensorwellError -> Bool
matches (kind, phrase) failure = kind `isPrefixOf` show failure && phrase `isInfixOf` displayException failure

failsWith :: (HasCallStack, Show a) => Either T.TensorwellError a -> Expected -> Expectation
failsWith result expected = result `shouldSatisfy` either (matches expected) (const False)

throwsError :: HasCallStack => IO a -> Expected -> Expectation
throwsError action expected = action `shouldThrow` matches expected

refusedWith :: HasCallStack => IO a -> (Int, Maybe T.ErrorCode) -> Expectation
refusedWith action expected = action `shouldThrow` refusal
  where
    refusal (T.Refused problem) = (T.problemStatus problem, T.problemCode problem) == expected
    refusal _ = False

withFolder :: (FilePath -> IO a) -> IO a
withFolder = bracket create removeDirectoryRecursive
  where
    create = do
      (path, file) <- (`openTempFile` "tensorwell") =<< getTemporaryDirectory
      path <$ (hClose file >> removeFile path >> createDirectory path)

downloaded :: T.IsRequest r => T.Client -> r -> IO ByteString
downloaded client wanted = do
  chunks <- newIORef []
  T.stream client wanted (modifyIORef chunks . (:))
  Bytes.concat . reverse <$> readIORef chunks
