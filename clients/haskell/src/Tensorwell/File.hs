{-# LANGUAGE OverloadedStrings #-}

-- | Safetensors files, in memory and on disk.
module Tensorwell.File (decodeTensors, load, loadOnly, inspect, withReplacement) where

import Control.Exception (bracketOnError, finally, throwIO)
import Control.Monad (forM, when)
import Data.ByteString (ByteString)
import qualified Data.ByteString as Bytes
import Data.Text (Text)
import GHC.IO.Device (IODeviceType (RegularFile))
import System.Directory (canonicalizePath, doesPathExist, removeFile, renameFile)
import System.FilePath (takeDirectory)
import System.IO
import System.IO.Error (ioeSetFileName, modifyIOError)
import System.Posix.Internals (fileType)
import Tensorwell.Error (TensorwellError (MalformedFile), orThrow)
import Tensorwell.Header
import Tensorwell.Tensor (Tensor (..), Tensors, collect)

-- | Read a file that is already in memory, without copying its data.
decodeTensors :: ByteString -> Either TensorwellError Tensors
decodeTensors file = do
  json <- headerLength size (slice 0 8)
  Header entries notes <- parseHeader size (slice 8 json)
  pure (collect notes [Tensor entry (slice (entryOffset entry) (entryLength entry)) | entry <- entries])
  where
    size = Bytes.length file
    slice offset count = Bytes.take count (Bytes.drop offset file)

-- | Read a whole safetensors file, from any writer, into memory.
load :: FilePath -> IO Tensors
load = loadOnly (const True)

-- | Read only the tensors whose names pass a test, so that the file may be larger than memory.
loadOnly :: (Text -> Bool) -> FilePath -> IO Tensors
loadOnly wanted path = withBinaryFile path ReadMode $ \file -> do
  Header entries notes <- readHeader file
  fmap (collect notes) . forM (filter (wanted . entryName) entries) $ \entry -> do
    hSeek file AbsoluteSeek (toInteger (entryOffset entry))
    bytes <- Bytes.hGet file (entryLength entry)
    when (Bytes.length bytes < entryLength entry) $
      throwIO (MalformedFile "the file was cut off while it was being read")
    pure (Tensor entry bytes)

-- | Check a file and list what it holds, without reading its data.
inspect :: FilePath -> IO Header
inspect path = withBinaryFile path ReadMode readHeader

readHeader :: Handle -> IO Header
readHeader file = do
  size <- fromInteger <$> hFileSize file
  json <- orThrow . headerLength size =<< Bytes.hGet file 8
  orThrow . parseHeader size =<< Bytes.hGet file json

-- | Write beside a path, and take its place only if the action finishes.
withReplacement :: FilePath -> (Handle -> IO a) -> IO a
withReplacement path write = do
  exists <- doesPathExist path
  -- A rename would destroy a pipe or a device. A folder fails here, before any download.
  special <- if exists then (/= RegularFile) <$> fileType path else pure False
  if special then withBinaryFile path WriteMode write else replace =<< canonicalizePath path
  where
    replace target = bracketOnError (create target) discard $ \(partial, file) ->
      write file <* hClose file <* renameFile partial target
    create target =
      modifyIOError (`ioeSetFileName` path) $
        openBinaryTempFileWithDefaultPermissions (takeDirectory target) ".tensorwell.part"
    discard (partial, file) = hClose file `finally` removeFile partial
