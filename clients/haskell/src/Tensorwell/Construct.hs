{-# LANGUAGE OverloadedStrings #-}

-- | From Haskell values to a tensor.
module Tensorwell.Construct (fromVector, fromFloats, fromBytes, quantized, renamed) where

import Control.Monad (forM_, unless, when)
import Data.Bits (shiftL, shiftR)
import Data.ByteString (ByteString)
import qualified Data.ByteString as Bytes
import qualified Data.IntMap.Strict as IntMap
import Data.List (find)
import Data.Text (Text)
import Data.Vector.Storable (Vector)
import qualified Data.Vector.Storable as Vector
import Data.Word (Word16, Word32, Word8)
import Numeric.Half (toHalf)
import Tensorwell.DType
import Tensorwell.Element
import Tensorwell.Error
import Tensorwell.Header (Entry (..), isQuantizationOf, storedShape)
import Tensorwell.Number (Shape)
import Tensorwell.Request (Quantization)
import Tensorwell.Tensor

-- | A name, a shape and the elements in row-major order. The dtype is the element type's, and
-- except for 'Prelude.Bool' nothing is copied.
fromVector :: Element a => Text -> Shape -> Vector a -> Either TensorwellError Tensor
fromVector name shape vector = do
  checkCount name shape 1 "elements" (Vector.length vector)
  fromBytes name (elementDType vector) shape =<< native (elementBytes vector)

-- | The inverse of 'toFloats', for bfloat16 and the other floats that have no Haskell type. Nothing
-- is rounded: a value that the dtype lacks is an error. 'Float4E2M1FNX2' takes two for each element.
fromFloats :: Text -> DType -> Shape -> Vector Float -> Either TensorwellError Tensor
fromFloats name dtype shape floats = do
  checkCount name shape (if isPacked dtype then 2 else 1) "values" (Vector.length floats)
  t <- fromBytes name dtype shape =<< native =<< encoded
  held <- toFloats t
  forM_ (Vector.findIndex not (Vector.zipWith same floats held)) $ \at ->
    failing WrongDType name $
      dtypeName dtype <> " cannot hold " <> shown (floats Vector.! at) <> " exactly, at index " <> shown at
  pure t
  where
    same x y = x == y || (isNaN x && isNaN y)
    encoded = case (dtype, floatLayout dtype) of
      (Float, _) -> Right (elementBytes floats)
      (Half, _) -> Right (elementBytes (Vector.map toHalf floats))
      (BFloat16, _) -> Right (elementBytes (Vector.map topHalf (floatBits floats)))
      (_, Just layout)
        | isPacked dtype -> Right (elementBytes (inPairs (narrowCodes 16 layout floats)))
        | byteLength dtype == 1 -> Right (elementBytes (narrowCodes 256 layout floats))
      _ -> failing WrongDType name (dtypeName dtype <> " is not a real float of 32 bits or fewer; use fromVector")
    topHalf bits = fromIntegral (bits `shiftR` 16) :: Word16
    inPairs codes =
      Vector.generate (Vector.length codes `div` 2) $ \at ->
        codes Vector.! (2 * at) + codes Vector.! (2 * at + 1) `shiftL` 4

-- | Encode floats in a layout that has @count@ bit patterns. A value that the layout lacks becomes 0.
narrowCodes :: Int -> FloatLayout -> Vector Float -> Vector Word8
narrowCodes count layout = Vector.map code . floatBits . Vector.map oneNaN
  where
    oneNaN x = if isNaN x then narrowFloat layout nanCode else x
    nanCode = fromInteger (layoutNaN layout)
    decoded = map fromIntegral (Vector.toList (floatBits (Vector.generate count (narrowFloat layout))))
    -- Several codes may mean NaN. The server's comes last, because fromList keeps the last of equal keys.
    codes = IntMap.fromList (zip decoded [0 ..] <> [(decoded !! nanCode, nanCode) | nanCode < count])
    code bits = fromIntegral (IntMap.findWithDefault 0 (fromIntegral bits) codes)

floatBits :: Vector Float -> Vector Word32
floatBits = Vector.unsafeCast

-- | Row-major, little-endian bytes, with the shape that torch would give. For a quantised dtype,
-- make its integers and apply 'quantized'.
fromBytes :: Text -> DType -> Shape -> ByteString -> Either TensorwellError Tensor
fromBytes name dtype shape bytes = do
  when (isQuantized dtype) . failing WrongDType name $
    dtypeName dtype <> " needs a scale; make it as " <> dtypeName (component dtype) <> " and apply quantized"
  checkCount name shape (byteLength dtype) ("bytes of " <> dtypeName dtype) (Bytes.length bytes)
  when (isPacked dtype && null shape) $ failing MalformedFile name (dtypeName dtype <> " needs a dimension")
  when (length stored > 32) $ failing MalformedFile name "readers stop at 32 dimensions, counting a carrier's"
  when (product (filter (/= 0) stored) > toInteger (maxBound :: Int)) $
    failing MalformedFile name "its shape overflows 64 bits"
  pure (Tensor (Entry name dtype shape Nothing 0 (Bytes.length bytes)) bytes)
  where
    stored = storedShape dtype (map toInteger shape)

-- | The inverse of 'intRepr': int8, uint8 or int32 as the stored integers of qint8, quint8 or qint32.
quantized :: Quantization -> Tensor -> Either TensorwellError Tensor
quantized quantization (Tensor entry bytes) = case find stores [minBound ..] of
  Nothing -> refuse ("only int8, uint8 and int32 can be quantised, not " <> dtypeName (entryDType entry))
  Just dtype -> do
    unless (quantization `isQuantizationOf` dtype) $
      refuse ("the scale must be finite and above 0, and the zero point must fit " <> dtypeName (entryDType entry))
    pure (Tensor entry {entryDType = dtype, entryQuantization = Just quantization} bytes)
  where
    stores dtype = isQuantized dtype && component dtype == entryDType entry
    refuse :: Text -> Either TensorwellError a
    refuse = failing WrongDType (entryName entry)

-- | The same tensor under another name.
renamed :: Text -> Tensor -> Tensor
renamed name (Tensor entry bytes) = Tensor entry {entryName = name} bytes

-- | Check that @count@ values or bytes exactly fill a shape, where an element takes @perElement@ of them.
checkCount :: Text -> Shape -> Int -> Text -> Int -> Either TensorwellError ()
checkCount name shape perElement units count
  | any (< 0) shape = refuse "has a negative dimension"
  | needed /= toInteger count = refuse ("needs " <> shown needed <> " " <> units <> ", not " <> shown count)
  | otherwise = Right ()
  where
    needed = product (map toInteger (perElement : shape))
    refuse why = failing MalformedFile name ("the shape " <> shown shape <> " " <> why)

failing :: (Text -> TensorwellError) -> Text -> Text -> Either TensorwellError a
failing kind name why = Left (kind ("tensor " <> quoted name <> ": " <> why))
