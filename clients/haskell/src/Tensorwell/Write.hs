{-# LANGUAGE OverloadedStrings #-}

-- | Writing safetensors files, such as a port's outputs for @tensorwell check@.
--
-- > import qualified Tensorwell as T
-- > import qualified Tensorwell.Write as W
-- >
-- > do outputs <- T.orThrow (sequence [W.fromVector "logits" [2, 3] logits, W.fromVector "ids" [2] ids])
-- >    W.writeTensors "outputs.safetensors" mempty outputs
--
-- Tensors that would make an invalid file are refused with a 'Tensorwell.MalformedFile'.
module Tensorwell.Write
  ( -- * Making tensors
    fromVector,
    fromFloats,
    fromBytes,
    quantized,
    renamed,

    -- * Writing them
    writeTensors,
    encodeTensors,
  )
where

import Control.Monad (forM_, when)
import Data.Aeson (Encoding, Series, pairs, (.=))
import Data.Aeson.Encoding (encodingToLazyByteString, pair)
import qualified Data.Aeson.Key as Key
import Data.ByteString.Builder (int64LE, toLazyByteString)
import qualified Data.ByteString.Char8 as Chars
import qualified Data.ByteString.Lazy.Char8 as Lazy
import Data.List (sortOn)
import Data.Map.Strict (Map)
import qualified Data.Map.Strict as Map
import Data.Text (Text)
import Data.Text.Encoding (decodeUtf8)
import Tensorwell.Construct
import Tensorwell.DType
import Tensorwell.Error
import Tensorwell.File (withReplacement)
import Tensorwell.Header (dtypesKey, maxHeaderLength, storedShape)
import Tensorwell.Request (Quantization (..))
import Tensorwell.Tensor

-- | 'encodeTensors' to a path, which changes only once the whole file is written.
writeTensors :: FilePath -> Map Text Text -> [Tensor] -> IO ()
writeTensors path notes tensors = do
  file <- orThrow (encodeTensors notes tensors)
  withReplacement path (`Lazy.hPut` file)

-- | A file of this metadata and these tensors, which shares their bytes. Tensors are reordered
-- where that aligns them. The key @format@ is @pt@ unless you set it, and @tensorwell.dtypes@ is
-- always worked out anew, so another file's 'metadata' can be passed on as it is.
encodeTensors :: Map Text Text -> [Tensor] -> Either TensorwellError Lazy.ByteString
encodeTensors notes tensors = do
  forM_ (Map.toList (Map.fromListWith (+) [(tensorName t, 1 :: Int) | t <- tensors])) $ \(name, count) -> do
    when (name == "__metadata__") $ refuse "a tensor cannot be named \"__metadata__\", which the format reserves"
    when (count > 1) $ refuse (shown count <> " tensors are named " <> quoted name)
  when (size > fromIntegral maxHeaderLength) $
    refuse ("the header would have " <> shown size <> " bytes, and readers stop at " <> shown maxHeaderLength)
  pure (toLazyByteString (int64LE size) <> padded <> Lazy.fromChunks (map tensorBytes ordered))
  where
    refuse = Left . MalformedFile
    ordered = sortOn alignmentOrder tensors
    json = encodingToLazyByteString (header notes ordered)
    padded = json <> Lazy.replicate (negate (Lazy.length json) `mod` 8) ' '
    size = Lazy.length padded

-- | Whole multiples of 8 bytes come first, and then the widest elements, so that all are aligned.
alignmentOrder :: Tensor -> Maybe Int
alignmentOrder t
  | Chars.length (tensorBytes t) `mod` 8 == 0 = Nothing
  | otherwise = Just (negate (byteLength (tensorDType t)))

header :: Map Text Text -> [Tensor] -> Encoding
header notes tensors = pairs ("__metadata__" .= completed <> mconcat (zipWith entry offsets tensors))
  where
    completed = Map.alter (const (carriers tensors)) dtypesKey (notes <> Map.singleton "format" "pt")
    offsets = scanl (+) 0 (map (Chars.length . tensorBytes) tensors)
    entry offset t =
      named t $
        "dtype" .= safetensorsTag (tensorDType t)
          <> "shape" .= storedShape (tensorDType t) (tensorShape t)
          <> "data_offsets" .= [offset, offset + Chars.length (tensorBytes t)]

-- | The true dtypes of the tensors that travel as another, if any does.
carriers :: [Tensor] -> Maybe Text
carriers tensors = case filter (isCarried . tensorDType) tensors of
  [] -> Nothing
  carried -> Just (decodeUtf8 (Lazy.toStrict (encodingToLazyByteString (pairs (foldMap note carried)))))
  where
    note t = named t ("dtype" .= dtypeName (tensorDType t) <> foldMap parameters (tensorQuantization t))
    parameters (Quantization scale zero) = "scale" .= scale <> "zero_point" .= zero

named :: Tensor -> Series -> Series
named t = pair (Key.fromText (tensorName t)) . pairs
